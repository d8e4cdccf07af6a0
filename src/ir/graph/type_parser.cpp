#include "ir/graph/type_parser.hpp"

namespace ingot::graph {
namespace {

constexpr int deepest_dim = 256;
constexpr int deepest_type = 64;

}  // namespace

bool parse_boolean(Lexer& lexer) {
  if (!lexer.at("true") && !lexer.at("false")) lexer.fail_expecting("true or false");
  return lexer.take().text == "true";
}

Integers parse_integers(Lexer& lexer) {
  Integers integers;
  lexer.expect("[");
  lexer.list("]", [&] { integers.push_back(parse_number<std::int64_t>(lexer)); });
  return integers;
}

DType parse_dtype(Lexer& lexer) {
  const auto dtype = dtype_named(lexer.peek().text);
  if (!dtype) lexer.fail_expecting("a dtype, such as f32");
  lexer.take();
  return *dtype;
}

Dim TypeParser::dim() { return sum(0).dim; }

Shape TypeParser::shape() {
  Shape dims;
  lexer_.expect("[");
  lexer_.list("]", [&] { dims.push_back(dim()); });
  return dims;
}

TensorType TypeParser::checked(const Token& start, TensorType type) const {
  if (type.rank() > highest_rank)
    lexer_.fail_at(start, fmt::format("a type has at most {} axes", highest_rank));
  for (const Dim& extent : type.shape) {
    if (extent.constant().value_or(0) < 0) lexer_.fail_at(start, "a dim of this type is negative");
  }
  type.bytes();  // throws if it overflows
  return type;
}

ValueType TypeParser::type() {
  const Token start = lexer_.peek();
  return at_object() ? closed_type() : checked(start, {parse_dtype(lexer_), shape()});
}

std::vector<ValueType> TypeParser::closed_types(std::string_view close, int nesting) {
  std::vector<ValueType> types;
  lexer_.list(close, [&] { types.push_back(closed_type(nesting)); });
  return types;
}

ValueType TypeParser::closed_type(int nesting) {
  if (nesting > deepest_type) fail("a type nests more than {} deep", deepest_type);
  const Token start = lexer_.peek();
  if (!at_object()) {
    TensorType tensor{parse_dtype(lexer_), {}};
    lexer_.expect("[");
    lexer_.list("]", [&] {
      tensor.shape.push_back(lexer_.accept("?") ? unknown_dim() : parse_number<std::int64_t>(lexer_));
    });
    return checked(start, tensor);
  }
  lexer_.take();
  lexer_.expect("(");
  if (start.text == "fn") {
    const std::vector<ValueType> parameters = closed_types(")", nesting + 1);
    lexer_.expect("->");
    lexer_.expect("(");
    return function_type(parameters, closed_types(")", nesting + 1));
  }
  ValueType result =
      start.text == "ref" ? reference_type(closed_type(nesting + 1)) : data_type(lexer_.take_name(), family_);
  if (start.text == "data" && family_ != nullptr && !family_->contains(result.object->name))
    lexer_.fail_at(start, fmt::format("{} is not declared", result));
  lexer_.expect(")");
  return result;
}

void TypeParser::declare_symbol() {
  const Token start = lexer_.peek();
  const std::string name = symbol_name();
  lexer_.expect(":");
  lexer_.expect("[");
  const std::int64_t low = lexer_.accept("*") ? Range().low : parse_number<std::int64_t>(lexer_);
  lexer_.expect(",");
  const Tree high = lexer_.accept("*") ? Tree{Range().high} : sum(0);
  lexer_.expect("]");
  if (!symbols_.emplace(name, parent_of(Dim::symbol(name, low, high.dim), high, high)).second) {
    lexer_.fail_at(start, fmt::format("the symbol {} is already in use", spell_name(name)));
  }
}

std::string TypeParser::symbol_name() {
  const Token start = lexer_.peek();
  std::string name = lexer_.take_name();
  if (name.starts_with('#')) lexer_.fail_at(start, "a symbol's name cannot start with #");
  return name;
}

TypeParser::Tree TypeParser::parent_of(const Dim& dim, const Tree& left, const Tree& right) const {
  const int height = std::max(left.height, right.height) + 1;
  if (height > deepest_dim) fail("a dim nests more than {} deep", deepest_dim);
  return {dim, height};
}

TypeParser::Tree TypeParser::sum(int nesting) {
  Tree left = product(nesting);
  while (lexer_.at("+") || lexer_.at("-")) {
    const bool adds = lexer_.take().text == "+";
    const Tree right = product(nesting);
    left = {adds ? left.dim + right.dim : left.dim - right.dim, std::max(left.height, right.height)};
  }
  return left;
}

TypeParser::Tree TypeParser::product(int nesting) {
  Tree left = factor(nesting);
  while (lexer_.at("*") || lexer_.at("/") || lexer_.at("%")) {
    const std::string_view mark = lexer_.take().text;
    const Tree right = factor(nesting);
    left = mark == "*" ? Tree{left.dim * right.dim, std::max(left.height, right.height)}
                       : parent_of(mark == "/" ? left.dim / right.dim : left.dim % right.dim, left, right);
  }
  return left;
}

TypeParser::Tree TypeParser::factor(int nesting) {
  if (nesting > deepest_dim) fail("a dim nests more than {} deep", deepest_dim);
  const Token::Kind kind = lexer_.peek().kind;
  const Token next = lexer_.peek_further();
  if (kind == Token::Kind::number || (lexer_.at("-") && next.kind == Token::Kind::number)) {
    return {parse_number<std::int64_t>(lexer_)};
  }
  if (lexer_.accept("-")) {
    const Tree operand = factor(nesting + 1);
    return {-operand.dim, operand.height};
  }
  if (lexer_.accept("(")) {
    Tree inner = sum(nesting + 1);
    lexer_.expect(")");
    return inner;
  }
  if ((lexer_.at("min") || lexer_.at("max")) && next.text == "(") {
    const bool is_least = lexer_.take().text == "min";
    lexer_.expect("(");
    const Tree left = sum(nesting + 1);
    lexer_.expect(",");
    const Tree right = sum(nesting + 1);
    lexer_.expect(")");
    return parent_of(is_least ? min(left.dim, right.dim) : max(left.dim, right.dim), left, right);
  }
  if (kind != Token::Kind::word && kind != Token::Kind::string) lexer_.fail_expecting("a dim");
  const std::string name = symbol_name();
  return symbols_.try_emplace(name, Tree{Dim::symbol(name)}).first->second;
}

}  // namespace ingot::graph
