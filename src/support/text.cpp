#include "support/text.hpp"

#include <algorithm>

namespace ingot {

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char byte : text) {
    if (byte == '"' || byte == '\\') result += '\\';
    if (byte < 0x20 || byte >= 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
  }
  return result + '"';
}

bool is_identifier(std::string_view text) {
  return !text.empty() && starts_identifier(text.front()) && std::ranges::all_of(text, continues_identifier);
}

std::string spell_name(std::string_view text) {
  return is_identifier(text) ? std::string(text) : quote(text);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ingot
