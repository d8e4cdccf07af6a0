#include "runtime/devices/staging.hpp"

#include <bit>

namespace ingot::runtime {

Staging::Staging(const Executable& part, Stream& transfers, Allowance& allowance)
    : part_(part), transfers_(transfers) {
  while (inputs_.size() < part.signature().inputs.size()) inputs_.emplace_back(&allowance);
  while (outputs_.size() < part.signature().outputs.size()) outputs_.emplace_back(&allowance);
}

std::byte* Staging::reserve(Buffer& buffer, std::size_t bytes) const {
  if (buffer.block && bytes <= buffer.bytes) return buffer.block.get();
  buffer.charge.cover(bytes);
  buffer.block.reset();  // first, so that the old and the new never have to fit together
  buffer.block = allocate_block(memory_of(part_.place()), bytes);
  buffer.bytes = bytes;
  return buffer.block.get();
}

void Staging::upload(std::span<const Input> inputs) {
  const auto bytes_of = [](const Input& input) {
    return std::span(static_cast<const std::byte*>(input.data),
                     size_in_bytes(input.dtype, input.shape).value());
  };
  // Allocate everything before starting any transfer, since the caller frees the inputs after a failure.
  arguments_.assign(inputs.begin(), inputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arguments_[i].data = reserve(inputs_[i], bytes_of(inputs[i]).size());
    arguments_[i].place = part_.place();
  }
  for (std::size_t i = 0; i < inputs.size(); ++i)
    transfers_.upload(std::bit_cast<Address>(arguments_[i].data), bytes_of(inputs[i]));
  transfers_.wait();
}

void Staging::compute(std::span<HostTensor> outputs, const RunSettings& settings) {
  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    outputs[index] = {part_.signature().outputs[index].dtype, shape, bytes};
    return Destination(reserve(outputs_[index], bytes), part_.place());
  };
  part_.run(arguments_, allocate, settings);
}

void Staging::download(std::span<HostTensor> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    transfers_.download(outputs[i].bytes(), std::bit_cast<Address>(outputs_[i].block.get()));
}

}  // namespace ingot::runtime
