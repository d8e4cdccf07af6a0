// An MLIR file as plain data. Each struct lists its `fields`, by which it passes between processes.
#pragma once

#include <tuple>
#include <variant>

#include "support/tensor.hpp"

namespace ingot::tosa {

/// A TOSA shape is a vector of i64, an i48 is held in an i64, an i4 in an i8, and a quantized type is that of
/// its codes.
struct Type {
  /// Nothing if it is no tensor, or one of elements that Ingot lacks.
  std::optional<DType> dtype;
  /// Nothing if it has no rank. A dynamic dim is negative.
  std::optional<Integers> shape;
  std::string spelling;

  auto fields() { return std::tie(dtype, shape, spelling); }
};

struct Value {
  /// No two in a file are the same.
  std::int64_t number = 0;
  Type type;

  auto fields() { return std::tie(number, type); }
};

struct Attribute {
  std::string name;
  /// Numbers and arrays of them are tensors too, and a type of elements is an empty one. A string or a symbol
  /// is its text, and the rest is as MLIR prints it.
  std::variant<std::string, Tensor> value;

  auto fields() { return std::tie(name, value); }
};

struct Operation;

/// Has one block, whose last operation gives its results.
struct Region {
  std::vector<Value> arguments;
  std::vector<Operation> operations;

  auto fields() { return std::tie(arguments, operations); }
};

struct Operation {
  /// With its dialect: "tosa.add".
  std::string name;
  /// For messages: "line 12", "net.py:31" or "operation 7".
  std::string place;
  Integers operands;
  std::vector<Value> results;
  std::vector<Attribute> attributes;
  std::vector<Region> regions;

  auto fields() { return std::tie(name, place, operands, results, attributes, regions); }
};

/// The one symbol of libingot_mlir.so. It parses text or bytecode, and verifies nothing. The tensors last
/// only as long as the call of `use`.
extern "C" void ingot_parse_mlir(std::string_view file, FunctionRef<void(Region&)> use);

}  // namespace ingot::tosa
