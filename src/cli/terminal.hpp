// Formats and prints the command's text for people, and shows its progress.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace ingot::cli {

/// Returns `text` with \xHH for each control character that is not in `allowed`, so that a model's names
/// cannot send escape sequences to the terminal.
std::string printable(std::string_view text, std::string_view allowed = "");

std::string format_bytes(std::int64_t bytes);                     ///< 44.7 MB
std::string format_seconds(double seconds);                       ///< 1.25 ms
std::string count_of(std::int64_t count, std::string_view noun);  ///< 2 runs

/// Joins the text `describe(item)` of each item.
template <class Describe = std::identity>
std::string listed(const auto& items, std::string_view separator = ", ", Describe describe = {}) {
  std::string text;
  for (std::string_view before; const auto& item : items)
    text.append(std::exchange(before, separator)).append(describe(item));
  return text;
}

/// Returns a line of a report, with its value in the column where all values start.
std::string labelled(std::string_view label, std::string_view value);

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);

/// A status line on standard error, shown only if that is a terminal. The destructor erases it.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void operator()(std::string_view step, std::int64_t done = 0, std::int64_t total = 0) const;
  /// Prints a line that stays, even if standard error is not a terminal.
  void log(std::string_view line) const;

 private:
  bool is_shown_;
};

}  // namespace ingot::cli
