#include "runtime/records.hpp"

#include <bit>

namespace ingot::runtime {

Field RecordWriter::tensor(const Input& input) {
  return {{nullptr, std::bit_cast<std::int64_t>(input.data)}, input.shape};
}

Field RecordWriter::object(std::size_t constructor, std::span<const Field> fields) {
  Field object{{nullptr, static_cast<std::int64_t>(constructor)}};
  if (fields.empty()) return object;
  std::size_t bytes = 0;
  for (const Field& field : fields) bytes += sizeof(abi::Value) + field.shape.size_bytes();
  object.value.owner = records_.emplace_back(heap_.allocate(bytes));
  Heap::header_of(object.value.owner).values = std::ssize(fields);

  auto* values = static_cast<abi::Value*>(object.value.owner);
  auto* extents = reinterpret_cast<std::int64_t*>(values + fields.size());
  for (const Field& field : fields) {
    Heap::retain(field.value.owner);
    *values++ = field.value;
    extents = std::ranges::copy(field.shape, extents).out;
  }
  return object;
}

void RecordWriter::release_all() {
  for (void* record : records_) heap_.release(record);
  records_.clear();
}

Layer<Field> open_record(const Field& object, const std::vector<Constructor>& constructors) {
  const auto& [name, ports] = constructors.at(object.value.word);
  const auto* values = static_cast<const abi::Value*>(object.value.owner);
  const auto* extents = reinterpret_cast<const std::int64_t*>(values + ports.size());
  const bool is_shared = values != nullptr && Heap::header_of(object.value.owner).count > 1;
  Layer<Field> layer{is_shared ? values : nullptr, name, {}};
  for (const Port& port : ports) {
    layer.fields.push_back({*values++, {extents, port.dims.size()}});
    extents += port.dims.size();
  }
  return layer;
}

std::span<const std::byte> bytes_of(const Field& tensor, DType dtype) {
  return bytes_of(Input{dtype, tensor.shape, std::bit_cast<const void*>(tensor.value.word)});
}

}  // namespace ingot::runtime
