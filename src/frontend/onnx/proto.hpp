// The messages of onnx.proto, with the fields that Ingot reads. All text and data are views of the file.
#pragma once

#include <array>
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
using Metadata = std::map<std::string_view, std::string_view>;

struct TensorProto {
  std::string_view name;
  std::int64_t data_type = 0;
  Integers dims;
  /// Little-endian elements. Protobuf may cut a repeated field into any number of chunks.
  std::vector<std::string_view> chunks;
  /// The dtype of the chunks, if they come from a typed field and not from `raw_data`.
  std::optional<DType> dtype_of_chunks;
  /// Elements that are stored as varints: integers, and the bits of narrow floats.
  Integers integers;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external_data;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  Integers dims;
};

struct DimensionProto {
  std::int64_t value = -1;
  std::string_view name;
};

/// A tensor or a sequence of them, either of which may be optional.
struct TypeProto {
  /// The element type. It is empty if the type is omitted, or is of an unsupported kind such as a map.
  std::optional<std::int64_t> data_type;
  std::optional<std::vector<DimensionProto>> shape;
  bool is_sequence = false;
  bool is_optional = false;
};

struct GraphProto;

struct AttributeProto {
  /// `std::monostate` stands for every kind of value that no operator takes.
  using Value = std::variant<std::monostate, std::int64_t, double, std::string_view, Integers, Reals, Names,
                             std::shared_ptr<const TensorProto>, std::shared_ptr<const SparseTensorProto>,
                             std::shared_ptr<const TypeProto>, std::shared_ptr<const GraphProto>>;

  std::string_view name;
  Value value;
  /// Inside a function, the name of the caller's attribute that supplies the value (`ref_attr_name`).
  std::string_view reference;
};

struct NodeProto {
  /// The node's name, or its first output's if it has none.
  std::string_view name;
  /// The operator's domain, which is empty for the default one.
  std::string_view domain;
  std::string_view op_type;
  /// Tells functions of one name apart.
  std::string_view overload;
  /// An empty name stands for an omitted input or output.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
  Metadata metadata{};

  std::vector<const GraphProto*> subgraphs() const;
};

struct ValueInfoProto {
  std::string_view name;
  TypeProto type;
  Metadata metadata{};
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  /// Only the metadata of these is used. Types are inferred.
  std::vector<ValueInfoProto> value_info{};
  Metadata metadata{};

  Names initializer_names() const;
};

/// The version of each domain.
using Opsets = std::map<std::string_view, std::int64_t>;

struct FunctionProto {
  GraphProto body;
  Opsets opsets;
  /// The function's attributes, with their defaults. One that has no default has no value.
  std::vector<AttributeProto> attributes;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  std::string_view producer{};
  /// The model's own functions, by domain, name and overload.
  std::map<std::array<std::string_view, 3>, FunctionProto> functions;

  /// Returns the function that a node calls, or null if the model defines none.
  const FunctionProto* function_for(const NodeProto& node) const;
};

/// Decodes a model, or throws an error that calls it `name`.
ModelProto decode_model(std::string_view bytes, std::string_view name);
TensorProto decode_tensor(std::string_view bytes);

/// Throws if a model has unknown operators (naming them all), cycles, recursive functions, or nesting or size
/// past the limits. Returns the number of nodes, with functions expanded. `name` is for messages.
std::int64_t validate(const ModelProto& model, std::string_view name);

}  // namespace ingot::onnx
