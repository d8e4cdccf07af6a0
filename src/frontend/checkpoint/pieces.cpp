#include "frontend/checkpoint/pieces.hpp"

#include <array>
#include <charconv>
#include <optional>

namespace ingot::checkpoint {
namespace {

/// The byte for each code point of GPT-2's alphabet, or -1. A printable byte of Latin-1 stands for itself,
/// and the other 68 take the code points from 256 on, in order.
constexpr auto byte_of_letter = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    bytes[is_printable ? byte : spare++] = byte;
  }
  return bytes;
}();

/// Returns nothing if the token has a character outside the alphabet.
std::optional<std::string> decode_byte_level(std::string_view token) {
  std::string bytes;
  for (std::size_t i = 0; i < token.size(); ++i) {
    std::size_t letter = static_cast<unsigned char>(token[i]);
    if (letter >= 0x80) {  // No letter takes more than two bytes of UTF-8.
      if ((letter & 0xe0) != 0xc0 || ++i == token.size()) return std::nullopt;
      letter = (letter & 0x1f) << 6 | (token[i] & 0x3f);
    }
    if (letter >= byte_of_letter.size() || byte_of_letter[letter] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_letter[letter]);
  }
  return bytes;
}

/// Returns the byte that a token such as "<0x0A>" stands for.
std::optional<char> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

std::string with_spaces(std::string_view token) {
  std::string text;
  for (std::size_t mark = 0; (mark = token.find(space_mark)) != std::string_view::npos;) {
    text.append(token.substr(0, mark)) += ' ';
    token.remove_prefix(mark + space_mark.size());
  }
  return text.append(token);
}

}  // namespace

std::string piece_of(std::string_view token, Spelling spelling) {
  if (spelling == Spelling::byte_level) return decode_byte_level(token).value_or(std::string(token));
  const auto byte = spelling == Spelling::sentencepiece ? fallback_byte(token) : std::nullopt;
  return byte ? std::string(1, *byte) : with_spaces(token);
}

std::string added_piece(std::string_view token, Spelling spelling) {
  return spelling == Spelling::byte_level ? std::string(token) : piece_of(token, spelling);
}

}  // namespace ingot::checkpoint
