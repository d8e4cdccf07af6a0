// What a .tflite file says. Every index in it has been checked, and its data is a view of the file.
#pragma once

#include "frontend/tflite/flatbuffer.hpp"

namespace ingot::tflite {

struct TensorInfo {
  /// Graph IR has no complex numbers, so one is held in the bits of a u64. A resource is a variable's handle.
  enum class Kind : std::uint8_t { number, complex, resource };

  std::string_view name;
  Kind kind = Kind::number;
  DType dtype = DType::f32;
  Integers shape;
  /// The shape, with -1 for each dim that may change.
  Integers signature;
  bool has_rank = false;
  /// Whether it is the state of a recurrent operator.
  bool is_variable = false;
  SharedBytes data;
  /// Present if `data` has only some of a constant's elements.
  Table sparsity;
  /// Vectors: empty, of one element, or along `quantized_axis`.
  Tensor scales;
  Tensor zero_points;
  std::int64_t quantized_axis = 0;
  /// Why Ingot cannot use it. That is a fault only if the model does.
  std::string obstacle;

  bool is_quantized() const { return is_integer(dtype) && scales.elements() > 0; }
  bool is_constant() const { return !is_variable && (data.size > 0 || sparsity || contains(shape, 0)); }
  /// These two throw unless the whole tensor has one scale.
  float scale() const;
  std::int64_t zero_point() const;
  /// It is dense, however the file stores it.
  Tensor value() const;
};

/// In place of the index of an input that is left out.
inline constexpr std::int64_t no_tensor = -1;

struct Operation {
  /// As in the schema, or a description of a custom operator.
  std::string name;
  Integers inputs;
  Integers outputs;
  /// Tensors that exist only for their scales.
  Integers intermediates;
  Table options;
  /// The subgraphs that it runs.
  Integers callees;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  Integers inputs;
  Integers outputs;
  std::vector<Operation> operations;

  /// An operation has no name of its own, and goes by its first output's.
  std::string_view label(const Operation& operation) const;
};

struct Model {
  std::vector<Subgraph> subgraphs;
  /// The subgraph of the chosen signature, and that signature's names for its inputs and outputs.
  std::int64_t entry = 0;
  std::vector<std::string_view> input_names;
  std::vector<std::string_view> output_names;
};

/// `signature` may be empty if the file has at most one, or has `serving_default`.
Model decode_model(const SharedBytes& file, std::string_view signature);

}  // namespace ingot::tflite
