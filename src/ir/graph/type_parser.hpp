// Parses the numbers, dims, types and tensor constants of Graph IR text.
#pragma once

#include <charconv>
#include <unordered_map>

#include "ir/graph/lexer.hpp"
#include "support/object_type.hpp"
#include "support/tensor.hpp"

namespace ingot::graph {

/// Parses an optionally negative number, which must fit in `Number`. A float may be `inf` or `nan`.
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
/// Parses the elements of a constant, which follow its type (tensor_parser.cpp). `stored` looks up a tensor
/// in the weights file.
Tensor parse_tensor(Lexer& lexer, const TensorType& type, FunctionRef<Tensor(const std::string&)> stored);

/// A recursive-descent parser for dims and types, which holds the symbol table of one function.
class TypeParser {
 public:
  /// Names of data types are resolved in `family`, which is null while the declarations themselves are
  /// parsed.
  explicit TypeParser(Lexer& lexer, std::shared_ptr<const DataFamily> family = nullptr)
      : lexer_(lexer), family_(std::move(family)) {}

  Dim dim();
  Shape shape();
  ValueType type();
  /// Parses a type whose dims are constants or `?`.
  ValueType closed_type(int nesting = 0);
  /// Parses a list of closed types, and the token `close` that ends it.
  std::vector<ValueType> closed_types(std::string_view close, int nesting = 0);
  /// Parses `name: [least, greatest]`.
  void declare_symbol();

 private:
  /// A dim and the height of its expression tree. The height is limited, because other code walks dims
  /// recursively.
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
  Tree parent_of(const Dim& dim, const Tree& left, const Tree& right) const;

  Lexer& lexer_;
  std::shared_ptr<const DataFamily> family_;
  std::unordered_map<std::string, Tree> symbols_;
};

}  // namespace ingot::graph
