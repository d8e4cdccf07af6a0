// The decoded form of a .tflite file. Every index in it has been checked, and its data is a view of the file.
#pragma once

#include "tflite_schema.hpp"

namespace ingot::tflite {

using schema::BuiltinOperator;

struct TensorInfo {
  /// Graph IR has no complex numbers, so a complex64 is held in the bits of a u64. A resource is the handle
  /// of a variable.
  enum class Kind : std::uint8_t { number, complex, resource };

  std::string_view name;
  Kind kind = Kind::number;
  DType dtype = DType::f32;
  Integers shape;
  /// The shape, with -1 for each dim that may change.
  Integers signature;
  bool has_rank = false;
  /// Whether the tensor is the state of a recurrent operator.
  bool is_variable = false;
  SharedBytes data;
  /// Present if `data` has only some of a constant's elements.
  schema::SparsityParameters sparsity;
  /// The quantization parameters: none, one for the whole tensor, or one for each index along
  /// `quantized_axis`.
  Tensor scales;
  Tensor zero_points;
  std::int64_t quantized_axis = 0;
  /// Why Ingot cannot use the tensor, if it cannot. That is an error only if an operation uses it.
  std::string unsupported_because;

  bool is_quantized() const { return is_integer(dtype) && scales.elements() > 0; }
  bool is_constant() const { return !is_variable && (data.size > 0 || sparsity || contains(shape, 0)); }
  /// Return the parameters of a tensor that is quantized as a whole, and throw for any other.
  float scale() const;
  std::int64_t zero_point() const;
  /// Returns the elements of a constant. A sparse one is made dense.
  Tensor value() const;
};

/// Returns a sparse constant as a dense tensor, with zeros for the elements that the file omits.
Tensor densify(const TensorInfo& tensor);

/// The tensor index of an optional input that is omitted.
inline constexpr std::int64_t no_tensor = -1;

/// One use of an operator.
struct Operation {
  BuiltinOperator code;
  /// For messages: the operator's name in the schema, or a description of a custom operator.
  std::string name;
  Integers inputs;
  Integers outputs;
  /// Tensors that only carry the quantization parameters of intermediate results.
  Integers intermediates;
  /// One of the schema's tables of options, such as `Conv2DOptions`.
  Table options;
  /// The subgraphs that the operation calls.
  Integers callees;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  Integers inputs;
  Integers outputs;
  std::vector<Operation> operations;

  /// Returns what messages call an operation, which has no name of its own: the name of its first output.
  std::string_view label(const Operation& operation) const;
};

struct Model {
  std::vector<Subgraph> subgraphs;
  /// The subgraph of the chosen signature, and that signature's names for its inputs and outputs.
  std::int64_t entry = 0;
  std::vector<std::string_view> input_names;
  std::vector<std::string_view> output_names;
};

/// Decodes a file, with `signature` as its entry. That may be empty if the file has at most one, or has
/// `serving_default`.
Model decode_model(const SharedBytes& file, std::string_view signature);

}  // namespace ingot::tflite
