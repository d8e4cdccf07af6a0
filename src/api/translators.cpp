#include "api/translators.hpp"

#include "api/internals.hpp"

namespace ingot::api {
namespace {

using interpreter::Datum;
using runtime::Field;
using runtime::Layer;
using runtime::Signature;

struct FromData {
  using Node = const Data*;

  static Layer<Node> open(Node data, const runtime::Port& port) {
    if (data->is_array()) refuse_value(port, "is an array; the model takes " + port.data_type);
    return {&data->fields(), data->constructor(),
            mapped(data->fields(), [](const Data& field) { return &field; })};
  }
};

struct ToData {
  using Result = Data;

  static Data build(const runtime::Constructor& constructor, std::size_t /*number*/, std::span<Data> fields) {
    return Data(constructor.name, {fields.begin(), fields.end()});
  }
};

struct DataToRecords : FromData {
  using Result = Field;

  const Signature& signature;
  runtime::RecordWriter& writer;
  std::deque<Array>& kept;

  Field tensor(Node data, const runtime::Port& port) const {
    const Array& array = kept.emplace_back(array_in(*data, signature, port));
    return runtime::RecordWriter::tensor({array.dtype(), array.shape(), Internals::data_of(array)});
  }
  Field build(const runtime::Constructor& /*constructor*/, std::size_t number,
              std::span<Field> fields) const {
    return writer.object(number, fields);
  }
};

struct RecordsToData : ToData {
  using Node = Field;

  const Signature& signature;

  static Data tensor(const Field& field, const runtime::Port& port) {
    return Array::copy(port.dtype, {field.shape.begin(), field.shape.end()}, bytes_of(field, port.dtype));
  }
  Layer<Field> open(const Field& field, const runtime::Port& port) const {
    return open_record(field, signature.data_types.at(port.data_type));
  }
};

struct DataToInterpreter : FromData {
  using Result = Datum;

  const Signature& signature;

  Datum tensor(Node data, const runtime::Port& port) const {
    return Internals::unwrap(array_in(*data, signature, port));
  }
  static Datum build(const runtime::Constructor& /*constructor*/, std::size_t number,
                     std::span<Datum> fields) {
    return std::make_shared<interpreter::Object>(number, interpreter::Data(fields.begin(), fields.end()));
  }
};

struct InterpreterToData : ToData {
  using Node = const Datum*;

  const Signature& signature;

  static Data tensor(Node datum, const runtime::Port& /*port*/) { return own_copy(std::get<Tensor>(*datum)); }
  Layer<Node> open(Node datum, const runtime::Port& port) const {
    const auto& object = *std::get<std::shared_ptr<interpreter::Object>>(*datum);
    return {&object, signature.data_types.at(port.data_type)[object.number].name,
            mapped(object.parts, [](const Datum& part) { return &part; })};
  }
};

}  // namespace

Array array_in(const Data& data, const Signature& signature, const runtime::Port& port) {
  if (!data.is_array()) {
    refuse_value(port, fmt::format("has the constructor {}; the model takes {}", quote(data.constructor()),
                                   describe(signature, port)));
  }
  Array array = data.array();
  if (array.dtype() != port.dtype) array = converted(publish(signature, {port}).front(), array);
  check_input(signature, port, {array.dtype(), array.shape(), Internals::data_of(array), 0, array.place()});
  return array;
}

Field DataMarshaller::bring(std::size_t input, runtime::RecordWriter& writer) {
  return fold(signature_.data_types, signature_.inputs[input], &inputs_[input],
              DataToRecords{{}, signature_, writer, converted_});
}

void DataMarshaller::take(std::size_t output, const Field& object) {
  outputs_[output] =
      fold(signature_.data_types, signature_.outputs[output], object, RecordsToData{{}, signature_});
}

Datum to_interpreter(const Data& data, const Signature& signature, const runtime::Port& port) {
  return fold(signature.data_types, port, &data, DataToInterpreter{{}, signature});
}

Data from_interpreter(const Datum& datum, const Signature& signature, const runtime::Port& port) {
  return fold(signature.data_types, port, &datum, InterpreterToData{{}, signature});
}

}  // namespace ingot::api
