#include "runtime/c/c_values.hpp"

namespace ingot::runtime {

/// The translator for `fold` from an `ingot_value` to a record.
struct ValueMarshaller::InputTranslator {
  using Node = const ingot_value*;
  using Result = Field;

  const ValueMarshaller& marshaller;
  RecordWriter& writer;

  Field tensor(Node value, const Port& port) const {
    const Input input = marshaller.to_input_(tensor_in(*value, port));
    check_input(marshaller.signature_, port, input);
    return RecordWriter::tensor(input);
  }

  static Layer<Node> open(Node value, const Port& port) {
    if (value->constructor == nullptr)
      refuse_value(port, "has no constructor; the model takes " + port.data_type);
    if (value->field_count > 0 && value->fields == nullptr) refuse_value(port, "has fields that are null");
    Layer<Node> layer{value, value->constructor, {}};
    layer.fields.reserve(value->field_count);
    for (const ingot_value& field : std::span(value->fields, value->field_count))
      layer.fields.push_back(&field);
    return layer;
  }

  Field build(const Constructor& /*constructor*/, std::size_t number, std::span<Field> fields) const {
    return writer.object(number, fields);
  }
};

/// The translator for `fold` from a record to an `ingot_value`. It copies the tensors.
struct ValueMarshaller::OutputTranslator {
  using Node = Field;
  using Result = ingot_value;

  ValueMarshaller& marshaller;

  ingot_value tensor(const Field& field, const Port& port) const {
    const std::span<const std::byte> bytes = bytes_of(field, port.dtype);
    auto& words =
        marshaller.tensors_.emplace_back(field.shape.size() + (bytes.size() / sizeof(std::int64_t)) + 1);
    std::int64_t* const data = std::ranges::copy(field.shape, words.data()).out;
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(data));
    return {.tensor = {static_cast<ingot_dtype>(port.dtype), field.shape.size(), words.data(), data}};
  }

  Layer<Field> open(const Field& field, const Port& port) const {
    return open_record(field, marshaller.signature_.data_types.at(port.data_type));
  }

  ingot_value build(const Constructor& constructor, std::size_t /*number*/,
                    std::span<ingot_value> fields) const {
    return {constructor.name.c_str(), fields.size(),
            marshaller.fields_.emplace_back(fields.begin(), fields.end()).data()};
  }
};

const ingot_tensor& ValueMarshaller::tensor_in(const ingot_value& value, const Port& port) {
  if (value.constructor != nullptr)
    refuse_value(port, concat("has the constructor \"", value.constructor, "\"; the model takes a tensor"));
  return value.tensor;
}

Field ValueMarshaller::bring(std::size_t input, RecordWriter& writer) {
  return fold(signature_.data_types, signature_.inputs[input], &inputs_[input],
              InputTranslator{*this, writer});
}

void ValueMarshaller::take(std::size_t output, const Field& object) {
  outputs_[output] = fold(signature_.data_types, signature_.outputs[output], object, OutputTranslator{*this});
}

}  // namespace ingot::runtime
