// The part of the grammar that says what things are: numbers, dims and types.
#pragma once

#include <charconv>
#include <unordered_map>

#include "ir/graph/lexer.hpp"
#include "support/object_type.hpp"

namespace ingot::graph {

/// A number with its sign, which must fit `Number`. A float may be `inf` or `nan`.
template <class Number>
Number parse_number(Lexer& lexer) {
  const Token start = lexer.peek();
  const std::string sign = lexer.accept("-") ? "-" : "";
  const std::string text = sign + std::string(lexer.peek().text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::result_out_of_range) lexer.fail_at(start, "this number is out of range");
  if (error != std::errc() || end != text.data() + text.size()) {
    lexer.fail_expecting(std::is_integral_v<Number> ? "an integer" : "a number");
  }
  lexer.take();
  return number;
}

bool parse_boolean(Lexer& lexer);
Integers parse_integers(Lexer& lexer);
DType parse_dtype(Lexer& lexer);

/// Knows the symbols of one function.
class TypeParser {
 public:
  /// Data types are those of `family`. Without one they are mentions within a family.
  explicit TypeParser(Lexer& lexer, std::shared_ptr<const DataFamily> family = nullptr)
      : lexer_(lexer), family_(std::move(family)) {}

  Dim dim();
  Shape shape();
  ValueType type();
  /// One whose dims are constants or `?`.
  ValueType closed_type(int nesting = 0);
  /// Closed types, and then `close`.
  std::vector<ValueType> closed_types(std::string_view close, int nesting = 0);
  /// `name: [least, greatest]`.
  void declare_symbol();

 private:
  /// Dims are trees, which everything else walks recursively, so their height is limited.
  struct Tree {
    Dim dim;
    int height = 0;
  };

  bool at_object() const { return lexer_.at("data") || lexer_.at("fn") || lexer_.at("ref"); }
  TensorType checked(const Token& start, TensorType type) const;
  std::string symbol_name();
  Tree sum(int nesting);
  Tree product(int nesting);
  Tree factor(int nesting);
  Tree above(const Dim& dim, const Tree& left, const Tree& right) const;

  Lexer& lexer_;
  std::shared_ptr<const DataFamily> family_;
  std::unordered_map<std::string, Tree> symbols_;
};

}  // namespace ingot::graph
