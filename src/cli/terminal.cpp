#include "cli/terminal.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "ingot/error.hpp"

namespace ingot::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

std::string printable(std::string_view text, std::string_view allowed) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x80 && byte < 0xa0 && result.ends_with('\xc2')) {  // U+0080 to U+009F are controls too
      result.pop_back();
      result += fmt::format("\\xc2\\x{:02x}", byte);
    } else if ((byte < 0x20 || byte == 0x7f) && allowed.find(character) == std::string_view::npos) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

std::string format_bytes(std::int64_t bytes) {
  for (const auto& [unit, size] : {std::pair{"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}}) {
    const double count = static_cast<double>(bytes) / size;
    if (count >= 1) return fmt::format("{:.1f} {}", count, unit);
  }
  return fmt::format("{} B", bytes);
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} us", seconds * 1e6);
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string labelled(std::string_view label, std::string_view value) {
  return fmt::format("{:<11}{}\n", label, printable(value));
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

Progress::Progress() : is_shown_(::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (is_shown_) std::fputs(erase_line, stderr);
}

void Progress::operator()(std::string_view step, std::int64_t done, std::int64_t total) const {
  if (!is_shown_) return;
  const std::string count = total > 0 ? fmt::format(" {}/{}", done, total) : "";
  std::fputs(fmt::format("{}{}{}", erase_line, printable(step), count).c_str(), stderr);
}

void Progress::log(std::string_view line) const {
  std::fputs(fmt::format("{}{}\n", is_shown_ ? erase_line : "", printable(line)).c_str(), stderr);
}

}  // namespace ingot::cli
