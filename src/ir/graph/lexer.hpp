// The lexer of Graph IR text. No word is reserved: the parser recognizes a keyword by the token that follows.
#pragma once

#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/function_ref.hpp"

namespace ingot::graph {

struct Token {
  enum class Kind : std::uint8_t { word, number, string, mark, end };

  Kind kind = Kind::end;
  /// A view into the source, which also locates the token. A string token includes its quotes.
  std::string_view text;
};

/// An error whose message already includes the source location.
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

  /// These match a word or punctuation: `at` tests, `accept` consumes if present, and `expect` consumes or
  /// throws.
  bool at(std::string_view text) const { return current_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Parses a comma-separated list, with an optional trailing comma, and the token `close` that ends it.
  void list(std::string_view close, FunctionRef<void()> item);

  /// Consumes a string literal, and returns its unescaped content.
  std::string take_string();
  /// Consumes a name, which is a word or a string literal.
  std::string take_name();

  [[noreturn]] void fail_at(const Token& token, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  Token scan(const Token& previous) const;

  std::string_view source_;
  std::string_view file_name_;
  Token current_;
};

/// Returns the value of two hexadecimal digits, or -1 if `digits` is anything else.
int hex_byte(std::string_view digits);

}  // namespace ingot::graph
