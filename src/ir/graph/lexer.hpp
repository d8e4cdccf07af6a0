// The tokens of Graph IR text. No word is reserved: the parser tells keywords by the token that follows.
#pragma once

#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/function_ref.hpp"

namespace ingot::graph {

struct Token {
  enum class Kind : std::uint8_t { word, number, string, mark, end };

  Kind kind = Kind::end;
  /// A view of the source, so it also says where the token is. A string's includes its quotes.
  std::string_view text;
};

/// An error whose message already says where it is.
class TextError : public Error {
 public:
  using Error::Error;
};

class Lexer {
 public:
  Lexer(std::string_view source, std::string_view file_name);

  const Token& peek() const { return current_; }
  /// The token after `peek()`.
  Token peek_further() const { return scan(current_); }
  Token take();

  /// These match a word or a mark.
  bool at(std::string_view text) const { return current_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Items with commas between them, and perhaps after them, and then `close`.
  void list(std::string_view close, FunctionRef<void()> item);

  /// A string's content.
  std::string take_string();
  /// A word or a string.
  std::string take_name();

  [[noreturn]] void fail_at(const Token& token, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  Token scan(const Token& previous) const;

  std::string_view source_;
  std::string_view file_name_;
  Token current_;
};

/// The value of two hexadecimal digits, or -1 if `digits` is anything else.
int hex_byte(std::string_view digits);

}  // namespace ingot::graph
