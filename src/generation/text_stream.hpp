// Turns the bytes of tokens into text that is safe to show as it comes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::generation {

/// Gives out whole UTF-8 characters, and U+FFFD for each maximal invalid sequence, as Unicode recommends. It
/// ends before the first stop string, so it holds back any text that may turn out to start one.
class TextStream {
 public:
  /// Throws if a stop string is empty, or is not UTF-8.
  explicit TextStream(std::vector<std::string> stops);

  /// Takes more bytes, and returns the text that has become certain.
  std::string append(std::string_view bytes);
  /// Returns what was held back, once no more bytes will come.
  std::string flush();

  bool has_stopped() const { return has_stopped_; }

 private:
  std::string release(bool is_last);

  std::vector<std::string> stops_;
  /// The first bytes of a character.
  std::string partial_;
  /// Whole characters that have not been given out.
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace ingot::generation
