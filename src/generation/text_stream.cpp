#include "generation/text_stream.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot::generation {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct ByteRange {
  unsigned char least;
  unsigned char most;

  bool contains(char byte) const {
    return least <= static_cast<unsigned char>(byte) && static_cast<unsigned char>(byte) <= most;
  }
};

/// A form of well-formed UTF-8. The ranges exclude overlong encodings, surrogates and values past U+10FFFF.
struct Utf8Form {
  std::size_t length;
  ByteRange first;
  ByteRange second;
};

constexpr ByteRange continuation{0x80, 0xBF};
constexpr std::array<Utf8Form, 9> utf8_forms{{
    {1, {0x00, 0x7F}, {}},
    {2, {0xC2, 0xDF}, continuation},
    {3, {0xE0, 0xE0}, {0xA0, 0xBF}},
    {3, {0xE1, 0xEC}, continuation},
    {3, {0xED, 0xED}, {0x80, 0x9F}},
    {3, {0xEE, 0xEF}, continuation},
    {4, {0xF0, 0xF0}, {0x90, 0xBF}},
    {4, {0xF1, 0xF3}, continuation},
    {4, {0xF4, 0xF4}, {0x80, 0x8F}},
}};

/// Appends the characters in `bytes` to `text`, and returns the bytes of an unfinished one at the end.
std::string_view decode_utf8(std::string_view bytes, std::string& text) {
  while (!bytes.empty()) {
    const auto form =
        std::ranges::find_if(utf8_forms, [&](const Utf8Form& each) { return each.first.contains(bytes[0]); });
    const std::size_t needed = form == utf8_forms.end() ? 0 : form->length;
    std::size_t length = 1;
    for (; length < needed; ++length) {
      if (length == bytes.size()) return bytes;
      if (!(length == 1 ? form->second : continuation).contains(bytes[length])) break;
    }
    text += length == needed ? bytes.substr(0, length) : replacement_character;
    bytes.remove_prefix(length);
  }
  return {};
}

/// Returns where the longest suffix of `text` begins that is the start of `stop`.
std::size_t start_of_overlap(std::string_view text, std::string_view stop) {
  std::size_t start = text.size() - std::min(text.size(), stop.size());
  while (!stop.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace

TextStream::TextStream(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    if (stop.empty()) fail("a stop string is empty");
    std::string decoded;
    decode_utf8(stop, decoded);
    if (decoded != stop) fail("the stop string {} is not UTF-8", quote(stop));
  }
}

std::string TextStream::append(std::string_view bytes) {
  partial_ += bytes;
  partial_.erase(0, partial_.size() - decode_utf8(partial_, held_).size());
  return release(false);
}

std::string TextStream::flush() {
  if (!std::exchange(partial_, {}).empty()) held_ += replacement_character;
  return release(true);
}

std::string TextStream::release(bool is_last) {
  if (has_stopped_) return {};
  std::size_t end = held_.size();
  for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
  has_stopped_ = end < held_.size();
  if (!has_stopped_ && !is_last) {
    for (const std::string& stop : stops_) end = std::min(end, start_of_overlap(held_, stop));
  }
  std::string text = held_.substr(0, end);
  held_.erase(0, end);
  return text;
}

}  // namespace ingot::generation
