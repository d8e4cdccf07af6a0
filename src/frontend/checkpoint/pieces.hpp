// Recovers the bytes of a token from the way that its vocabulary spells it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::checkpoint {

enum class Spelling : std::uint8_t {
  /// GPT-2's: each byte is one printable character, so " é" is "ĠÃ©".
  byte_level,
  /// SentencePiece's: a space is U+2581, and "<0x0A>" is one byte (byte fallback).
  sentencepiece,
  /// SentencePiece's without byte fallback.
  metaspace,
};

inline constexpr std::string_view space_mark = "\u2581";

std::string piece_of(std::string_view token, Spelling spelling);
/// Returns the bytes of a token that was added to a trained vocabulary, and is therefore plain text.
std::string added_piece(std::string_view token, Spelling spelling);

}  // namespace ingot::checkpoint
