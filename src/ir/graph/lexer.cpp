#include "ir/graph/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "support/text.hpp"

namespace ingot::graph {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view skip_blanks_and_comments(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with("//")) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

std::size_t length_of_word_or_number(std::string_view text) {
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool signs_exponent =
        is_digit(text[0]) && (c == '+' || c == '-') && (text[length - 1] == 'e' || text[length - 1] == 'E');
    if (!continues_identifier(c) && !signs_exponent) break;
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view source, std::string_view file_name) : source_(source), file_name_(file_name) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (source_.starts_with(byte_order_mark)) source_.remove_prefix(byte_order_mark.size());
  current_ = scan({Token::Kind::end, source_.substr(0, 0)});
}

Token Lexer::scan(const Token& previous) const {
  using enum Token::Kind;
  const std::string_view rest = skip_blanks_and_comments({previous.text.end(), source_.end()});
  if (rest.empty()) return {end, rest};
  if (starts_identifier(rest[0]) || is_digit(rest[0])) {
    return {is_digit(rest[0]) ? number : word, rest.substr(0, length_of_word_or_number(rest))};
  }
  if (rest[0] != '"') {
    constexpr std::array<std::string_view, 13> pairs{
        "==", ">=", "<=", "->", "!=", "=>", ":=", "+=", "*=", "&&", "||", "**", ".."};
    return {mark, rest.substr(0, std::ranges::count(pairs, rest.substr(0, 2)) != 0 ? 2 : 1)};
  }
  for (std::size_t at = 1; at < rest.size() && rest[at] != '\n'; at += rest[at] == '\\' ? 2 : 1) {
    if (rest[at] == '"') return {string, rest.substr(0, at + 1)};
  }
  fail_at({string, rest}, "this string does not end on its line");
}

Token Lexer::take() { return std::exchange(current_, scan(current_)); }

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(quote(text));
}

void Lexer::list(std::string_view close, FunctionRef<void()> item) {
  while (!accept(close)) {
    item();
    if (!accept(",") && !at(close)) fail_expecting("\",\" or " + quote(close));
  }
}

std::string Lexer::take_string() {
  if (current_.kind != Token::Kind::string) fail_expecting("a string");
  std::string content;
  for (std::string_view rest = current_.text.substr(1, current_.text.size() - 2); !rest.empty();) {
    std::size_t length = 1;
    if (rest[0] != '\\') {
      content += rest[0];
    } else if (rest[1] == '\\' || rest[1] == '"') {
      content += rest[1];
      length = 2;
    } else if (const int byte = hex_byte(rest.substr(2, 2)); rest[1] == 'x' && byte >= 0) {
      content += static_cast<char>(byte);
      length = 4;
    } else {
      fail_at({Token::Kind::string, rest}, R"(the escapes are \", \\ and \xHH)");
    }
    rest.remove_prefix(length);
  }
  take();
  return content;
}

std::string Lexer::take_name() {
  if (current_.kind == Token::Kind::word) return std::string(take().text);
  if (current_.kind != Token::Kind::string) fail_expecting("a name");
  return take_string();
}

void Lexer::fail_at(const Token& token, std::string_view message) const {
  const std::string_view before(source_.begin(), token.text.begin());
  // Columns count characters, so UTF-8 continuation bytes (10xxxxxx) are skipped.
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  throw TextError(fmt::format(
      "{}:{}:{}: {}", file_name_, std::ranges::count(before, '\n') + 1,
      std::ranges::count_if(before.substr(before.rfind('\n') + 1), starts_character) + 1, message));
}

void Lexer::fail_expecting(std::string_view wanted) const {
  constexpr std::size_t longest_shown = 40;
  const std::string found = current_.kind == Token::Kind::end ? "the end of the text"
                                                              : quote(current_.text.substr(0, longest_shown));
  fail_at(current_, fmt::format("expected {}, but found {}", wanted, found));
}

int hex_byte(std::string_view digits) {
  std::uint8_t byte = 0;
  const char* const end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
  return digits.size() == 2 && end == digits.end() ? byte : -1;
}

}  // namespace ingot::graph
