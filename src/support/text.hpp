// Quoting and joining of strings, and a fmt formatter for every type that has a `to_string`.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// Returns `text` in double quotes, with backslash escapes (\", \\ and \xHH) for every byte that could end
/// the quotation or control a terminal.
std::string quote(std::string_view text);

/// An identifier is a letter or an underscore, followed by letters, digits, underscores and dots.
inline bool starts_identifier(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
inline bool continues_identifier(char c) {
  return starts_identifier(c) || (c >= '0' && c <= '9') || c == '.';
}
bool is_identifier(std::string_view text);

/// Returns an identifier unchanged, and any other text quoted.
std::string spell_name(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Formats a count with its noun: "1 field", "2 fields".
std::string counted(std::size_t count, std::string_view noun);

/// Anything that has a `to_string` may be formatted.
template <class T>
concept Printable = requires(const T& value) { to_string(value); };

template <class Item>
std::string to_string(const std::vector<Item>& items) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const Item& item : items) parts.push_back(fmt::format("{}", item));
  return "[" + join(parts) + "]";
}

}  // namespace ingot

template <ingot::Printable T>
struct fmt::formatter<T, char> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (const char letter : to_string(value)) *out++ = letter;
    return out;
  }
};
