// Decodes ONNX's protobuf messages with protozero. The field numbers are those of onnx.proto. As in protobuf
// itself, a field of an unknown number or an unexpected wire type is skipped.
#include "frontend/onnx/proto.hpp"

#include <protozero/pbf_reader.hpp>

#include "ir/graph/ir.hpp"

namespace ingot::onnx {
namespace {

using Reader = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr std::uint32_t varint(std::uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr std::uint32_t fixed32(std::uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr std::uint32_t fixed64(std::uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }
constexpr std::uint32_t sized(std::uint32_t field) {
  return protozero::tag_and_type(field, Wire::length_delimited);
}

std::string_view get_text(Reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// The default domain has two spellings.
std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// Returns a string field of a small message. As in protobuf, the last occurrence counts.
std::string_view text_field(Reader message, std::uint32_t field) {
  std::string_view text;
  while (message.next(field, Wire::length_delimited)) text = get_text(message);
  return text;
}

std::optional<std::int64_t> integer_field(Reader message, std::uint32_t field) {
  std::optional<std::int64_t> integer;
  while (message.next(field, Wire::varint)) integer = message.get_int64();
  return integer;
}

/// Returns the bytes of a repeated fixed-width field, packed or not.
std::string_view get_chunk(Reader& message) {
  if (message.wire_type() == Wire::length_delimited) return get_text(message);
  const char* begin = message.data().data();
  message.skip();
  return {begin, message.data().data()};
}

void append_integers(Reader& message, Integers& integers) {
  if (message.wire_type() == Wire::varint) return integers.push_back(message.get_int64());
  for (const std::int64_t integer : message.get_packed_int64()) integers.push_back(integer);
}

void append_reals(Reader& message, Reals& reals) {
  if (message.wire_type() == Wire::fixed32) return reals.push_back(message.get_float());
  for (const float real : message.get_packed_float()) reals.push_back(real);
}

std::pair<std::string_view, std::string_view> decode_entry(Reader message) {
  return {text_field(message, 1), text_field(message, 2)};
}

TensorProto decode_tensor(Reader message) {
  TensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1):
      case sized(1): append_integers(message, tensor.dims); break;
      case varint(2): tensor.data_type = message.get_int64(); break;
      case fixed32(4):
      case sized(4):
      case fixed64(10):
      case sized(10):
        tensor.dtype_of_chunks = message.tag() == 4 ? DType::f32 : DType::f64;
        tensor.chunks.push_back(get_chunk(message));
        break;
      case varint(5):  // int32_data
      case sized(5):
      case varint(7):  // int64_data
      case sized(7):
      case varint(11):  // uint64_data
      case sized(11): append_integers(message, tensor.integers); break;
      case sized(8): tensor.name = get_text(message); break;
      case sized(9): tensor.chunks.push_back(get_text(message)); break;
      case sized(13): tensor.external_data.insert(decode_entry(message.get_message())); break;
      case varint(14): tensor.is_external = message.get_int64() != 0; break;
      default: message.skip();
    }
  }
  return tensor;
}

SparseTensorProto decode_sparse_tensor(Reader message) {
  SparseTensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): tensor.values = decode_tensor(message.get_message()); break;
      case sized(2): tensor.indices = decode_tensor(message.get_message()); break;
      case varint(3):
      case sized(3): append_integers(message, tensor.dims); break;
      default: message.skip();
    }
  }
  return tensor;
}

DimensionProto decode_dimension(Reader message) {
  return {.value = integer_field(message, 1).value_or(-1), .name = text_field(message, 2)};
}

std::vector<DimensionProto> decode_shape(Reader message) {
  std::vector<DimensionProto> shape;
  while (message.next(1, Wire::length_delimited)) shape.push_back(decode_dimension(message.get_message()));
  return shape;
}

/// Replaces a type by its element type, if it is of the kind that has the number `field`.
bool unwrap(Reader& type, std::uint32_t field) {
  Reader outer = type;
  if (!outer.next(field, Wire::length_delimited)) return false;
  Reader wrapper = outer.get_message();
  type = wrapper.next(1, Wire::length_delimited) ? wrapper.get_message() : Reader();
  return true;
}

TypeProto decode_type(Reader message) {
  TypeProto type;
  // TypeProto's fields are 9 (optional_type), 4 (sequence_type) and 1 (tensor_type).
  type.is_optional = unwrap(message, 9);
  type.is_sequence = unwrap(message, 4);
  if (!message.next(1, Wire::length_delimited)) return type;
  Reader tensor = message.get_message();
  type.data_type = integer_field(tensor, 1);
  if (tensor.next(2, Wire::length_delimited)) type.shape = decode_shape(tensor.get_message());
  return type;
}

GraphProto decode_graph(Reader message, int depth);

/// Returns the default value for an AttributeType. Writers omit a value that is zero or an empty list.
AttributeProto::Value empty_value(std::int64_t type) {
  switch (type) {
    case 1: return 0.0;
    case 2: return std::int64_t{0};
    case 3: return std::string_view();
    case 6: return Reals();
    case 7: return Integers();
    case 8: return Names();
    default: return {};
  }
}

AttributeProto decode_attribute(Reader message, int depth) {
  AttributeProto attribute;
  AttributeProto::Value& value = attribute.value;
  Reals reals;
  Integers integers;
  Names strings;
  std::int64_t type = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): attribute.name = get_text(message); break;
      case fixed32(2): value = double{message.get_float()}; break;
      case varint(3): value = message.get_int64(); break;
      case sized(4): value = get_text(message); break;
      case sized(5): value = std::make_shared<TensorProto>(decode_tensor(message.get_message())); break;
      case sized(6):
        value = std::make_shared<GraphProto>(decode_graph(message.get_message(), depth + 1));
        break;
      case fixed32(7):
      case sized(7): append_reals(message, reals); break;
      case varint(8):
      case sized(8): append_integers(message, integers); break;
      case sized(9): strings.push_back(get_text(message)); break;
      case sized(14): value = std::make_shared<TypeProto>(decode_type(message.get_message())); break;
      case varint(20): type = message.get_int64(); break;
      case sized(21): attribute.reference = get_text(message); break;
      case sized(22):
        value = std::make_shared<SparseTensorProto>(decode_sparse_tensor(message.get_message()));
        break;
      default: message.skip();
    }
  }
  if (!reals.empty()) value = std::move(reals);
  if (!integers.empty()) value = std::move(integers);
  if (!strings.empty()) value = std::move(strings);
  if (std::holds_alternative<std::monostate>(value)) value = empty_value(type);
  return attribute;
}

NodeProto decode_node(Reader message, int depth) {
  NodeProto node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): node.inputs.push_back(get_text(message)); break;
      case sized(2): node.outputs.push_back(get_text(message)); break;
      case sized(3): node.name = get_text(message); break;
      case sized(4): node.op_type = get_text(message); break;
      case sized(5): node.attributes.push_back(decode_attribute(message.get_message(), depth)); break;
      case sized(7): node.domain = canonical_domain(get_text(message)); break;
      case sized(8): node.overload = get_text(message); break;
      case sized(9): node.metadata.insert(decode_entry(message.get_message())); break;
      default: message.skip();
    }
  }
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs.front();
  return node;
}

ValueInfoProto decode_value_info(Reader message) {
  ValueInfoProto value;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): value.name = get_text(message); break;
      case sized(2): value.type = decode_type(message.get_message()); break;
      case sized(4): value.metadata.insert(decode_entry(message.get_message())); break;
      default: message.skip();
    }
  }
  return value;
}

GraphProto decode_graph(Reader message, int depth) {
  if (depth > graph::deepest_nesting) fail("its graphs nest more than {} deep", graph::deepest_nesting);
  GraphProto graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): graph.nodes.push_back(decode_node(message.get_message(), depth)); break;
      case sized(5): graph.initializers.push_back(decode_tensor(message.get_message())); break;
      case sized(11): graph.inputs.push_back(decode_value_info(message.get_message())); break;
      case sized(12): graph.outputs.push_back(decode_value_info(message.get_message())); break;
      case sized(13): graph.value_info.push_back(decode_value_info(message.get_message())); break;
      case sized(15): graph.sparse_initializers.push_back(decode_sparse_tensor(message.get_message())); break;
      case sized(16): graph.metadata.insert(decode_entry(message.get_message())); break;
      default: message.skip();
    }
  }
  return graph;
}

std::pair<std::string_view, std::int64_t> decode_opset(Reader message) {
  return {canonical_domain(text_field(message, 1)), integer_field(message, 2).value_or(0)};
}

void decode_function(Reader message, ModelProto& model) {
  NodeProto call;
  FunctionProto function;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): call.op_type = get_text(message); break;
      case sized(4): function.body.inputs.push_back({get_text(message)}); break;
      case sized(5): function.body.outputs.push_back({get_text(message)}); break;
      case sized(6): function.attributes.push_back({get_text(message)}); break;
      case sized(7): function.body.nodes.push_back(decode_node(message.get_message(), 0)); break;
      case sized(9): function.opsets.insert(decode_opset(message.get_message())); break;
      case sized(10): call.domain = canonical_domain(get_text(message)); break;
      case sized(11): function.attributes.push_back(decode_attribute(message.get_message(), 0)); break;
      case sized(13): call.overload = get_text(message); break;
      default: message.skip();
    }
  }
  if (!model.functions.try_emplace({call.domain, call.op_type, call.overload}, std::move(function)).second)
    fail("the function {} is defined twice", quote(call.op_type));
}

}  // namespace

Names GraphProto::initializer_names() const {
  return joined(
      mapped(initializers, [](const TensorProto& tensor) { return tensor.name; }),
      mapped(sparse_initializers, [](const SparseTensorProto& tensor) { return tensor.values.name; }));
}

const FunctionProto* ModelProto::function_for(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found != functions.end() ? &found->second : nullptr;
}

std::vector<const GraphProto*> NodeProto::subgraphs() const {
  std::vector<const GraphProto*> graphs;
  for (const AttributeProto& attribute : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphProto>>(&attribute.value))
      graphs.push_back(graph->get());
  }
  return graphs;
}

ModelProto decode_model(std::string_view bytes, std::string_view name) {
  if (bytes.empty()) fail("{} is empty", name);
  ModelProto model;
  // Protobuf has no magic number, but a model starts with its IR version.
  bool has_version = false;
  bool has_graph = false;
  bool is_complete = true;
  try {
    for (Reader message(bytes.data(), bytes.size()); message.next();) {
      has_version = has_version || message.tag_and_type() == varint(1);
      has_graph = has_graph || message.tag_and_type() == sized(7);
      switch (message.tag_and_type()) {
        case sized(2): model.producer = get_text(message); break;
        case sized(7): model.graph = decode_graph(message.get_message(), 0); break;
        case sized(8): model.opsets.insert(decode_opset(message.get_message())); break;
        case sized(25): decode_function(message.get_message(), model); break;
        default: message.skip();
      }
    }
  } catch (const protozero::exception&) {
    is_complete = false;
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
  for (auto& [key, function] : model.functions)
    function.opsets.insert(model.opsets.begin(), model.opsets.end());
  if (is_complete && has_graph && !model.opsets.empty()) return model;
  if (has_version) fail("{} is truncated or damaged: it is not a whole ONNX model", name);
  fail("{} is not an ONNX model", name);
}

TensorProto decode_tensor(std::string_view bytes) try {
  return decode_tensor(Reader(bytes.data(), bytes.size()));
} catch (const protozero::exception&) {
  fail("it is truncated or damaged");
}

}  // namespace ingot::onnx
