// The messages of onnx.proto, with the fields that Ingot reads. All text and data are views of the file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "support/shape.hpp"

namespace ingot::onnx {

using Names = std::vector<std::string_view>;
using Reals = std::vector<double>;

struct TensorProto {
  std::string_view name;
  std::int64_t data_type = 0;
  Integers dims;
  /// Little-endian elements. Protobuf may cut a repeated field into any number of pieces.
  std::vector<std::string_view> pieces;
  /// What the pieces hold, if their field says.
  std::optional<DType> dtype_of_pieces;
  /// Elements that are stored as varints: integers, and the bits of narrow floats.
  Integers integers;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external_data;
};

struct GraphProto;

struct AttributeProto {
  /// The first stands for every kind of value that no operator takes.
  using Value = std::variant<std::monostate, std::int64_t, double, std::string_view, Integers, Reals,
                             std::shared_ptr<const TensorProto>, std::shared_ptr<const GraphProto>>;

  std::string_view name;
  Value value;
};

struct NodeProto {
  /// Its own, or else its first output's.
  std::string_view name;
  /// Empty for ONNX's own.
  std::string_view domain;
  std::string_view op_type;
  /// An empty name stands for one that is left out.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;

  std::vector<const GraphProto*> subgraphs() const;
};

struct DimensionProto {
  std::int64_t value = -1;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  /// Nothing unless the value is a tensor.
  std::optional<std::int64_t> data_type;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  Names outputs;
};

struct ModelProto {
  GraphProto graph;
  /// The version of each domain.
  std::map<std::string_view, std::int64_t> opsets;
};

/// `name` is for messages.
ModelProto decode_model(std::string_view bytes, std::string_view name);
TensorProto decode_tensor(std::string_view bytes);

}  // namespace ingot::onnx
