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
  const auto starts = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const auto continues = [&](char c) { return starts(c) || (c >= '0' && c <= '9') || c == '.'; };
  return !text.empty() && starts(text.front()) && std::all_of(text.begin(), text.end(), continues);
}

std::string spell_name(std::string_view text) {
  return is_identifier(text) ? std::string(text) : quote(text);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

}  // namespace ingot
