// What the command writes for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::cli {

/// `text` with \xHH for each control character but those in `allowed`, so that a model cannot drive the
/// terminal.
std::string printable(std::string_view text, std::string_view allowed = "");

std::string format_bytes(std::int64_t bytes);                     ///< 44.7 MB
std::string format_seconds(double seconds);                       ///< 1.25 ms
std::string count_of(std::int64_t count, std::string_view noun);  ///< 2 runs

/// A line of a summary, whose values line up.
std::string labelled(std::string_view label, std::string_view value);

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);

/// One line of standard error, if that is a terminal. It is erased at the end.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void operator()(std::string_view step, std::int64_t done = 0, std::int64_t total = 0) const;
  /// A line that stays, and that is written to a log too.
  void say(std::string_view line) const;

 private:
  bool is_shown_;
};

}  // namespace ingot::cli
