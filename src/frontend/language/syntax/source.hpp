// Where in a text something was written, and how much work a text may cause. Texts are not trusted.
#pragma once

#include <cstdint>

#include "ir/graph/lexer.hpp"
#include "support/containers.hpp"
#include "support/text.hpp"

namespace ingot::language {

struct Source {
  std::string name;
  std::string_view text;
  /// A fault in the prelude is one of the call that led there, so it is reported at that call.
  bool is_prelude = false;
};

struct Place {
  const Source* source = nullptr;
  int line = 0;
  int column = 0;
};

/// `file:line:column`.
std::string to_string(const Place& place);

template <class... Arguments>
[[noreturn]] void fail_at(const Place& place, fmt::format_string<Arguments...> message,
                          Arguments&&... arguments) {
  throw graph::TextError(
      fmt::format("{}: {}", place, fmt::vformat(message, fmt::make_format_args(arguments...))));
}

/// Runs `work`, and gives `place` to an error that has none yet.
template <class Work>
auto blaming(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const graph::TextError&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (place.source->is_prelude) throw;
    fail_at(place, "{}", error.what());
  }
}

/// "1 field", "2 fields".
std::string counted(std::size_t count, std::string_view noun);

/// Every recursion over a program or a type goes through `descend`, which bounds both time and stack.
class Budget {
 public:
  class [[nodiscard]] Level {
   public:
    explicit Level(int& depth) : depth_(depth) { ++depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  Level descend();
  std::int64_t steps() const { return steps_; }

 private:
  std::int64_t steps_ = 0;
  int depth_ = 0;
};

}  // namespace ingot::language
