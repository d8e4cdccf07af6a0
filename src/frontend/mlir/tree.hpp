// An MLIR file as plain data, whatever its dialects. Each struct lists its `fields`, by which it is
// serialized between processes.
#pragma once

#include <tuple>
#include <variant>

#include "support/tensor.hpp"

namespace ingot::mlir_reader {

/// An i48 is held in an i64, an i4 in an i8, and a quantized type in its storage type. A dialect's own types
/// have only their spelling.
struct Type {
  /// Empty unless the type is a tensor of a dtype that Ingot has.
  std::optional<DType> dtype;
  /// Empty if the type has no rank. A dynamic dim is negative.
  std::optional<Integers> shape;
  std::string spelling;

  auto fields() { return std::tie(dtype, shape, spelling); }
};

struct Value {
  /// The number is unique within a file.
  std::int64_t number = 0;
  Type type;

  auto fields() { return std::tie(number, type); }
};

struct Attribute {
  std::string name;
  /// A number or an array of numbers is a tensor, and an element type is an empty tensor. A string or a
  /// symbol is its text, and the rest is as MLIR prints it.
  std::variant<std::string, Tensor> value;

  auto fields() { return std::tie(name, value); }
};

struct Operation;

/// A region of one block, whose last operation gives its results.
struct Region {
  std::vector<Value> arguments;
  std::vector<Operation> operations;

  auto fields() { return std::tie(arguments, operations); }
};

struct Operation {
  /// The name includes the dialect: "func.call".
  std::string name;
  /// The location for messages: "line 12", "net.py:31" or "operation 7".
  std::string place;
  Integers operands;  ///< the numbers of values
  std::vector<Value> results;
  std::vector<Attribute> attributes;
  std::vector<Region> regions;

  auto fields() { return std::tie(name, place, operands, results, attributes, regions); }
};

/// The one symbol of libingot_mlir.so. It parses text or bytecode, and verifies nothing. The tensors last
/// only as long as the call of `use`.
extern "C" void ingot_parse_mlir(std::string_view file, FunctionRef<void(Region&)> use);

}  // namespace ingot::mlir_reader
