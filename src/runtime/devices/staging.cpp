#include "runtime/devices/staging.hpp"

#include <bit>

namespace ingot::runtime {

Staging::Staging(const Executable& part, Stream& transfers, Allowance& allowance)
    : part_(part), transfers_(transfers) {
  MemorySpace& memory = *memory_of(part.place());  // The part keeps it alive.
  while (inputs_.size() < part.signature().inputs.size()) inputs_.emplace_back(memory, &allowance);
  while (outputs_.size() < part.signature().outputs.size()) outputs_.emplace_back(memory, &allowance);
}

void Staging::upload(std::span<const Input> inputs) {
  // Allocate everything before starting any transfer, since the caller frees the inputs after a failure.
  arguments_.assign(inputs.begin(), inputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arguments_[i].data = std::bit_cast<const void*>(inputs_[i].reserve(bytes_of(inputs[i]).size()));
    arguments_[i].place = part_.place();
  }
  for (std::size_t i = 0; i < inputs.size(); ++i)
    transfers_.upload(inputs_[i].address(), bytes_of(inputs[i]));
  transfers_.wait();
}

void Staging::compute(std::span<HostTensor> outputs, const RunSettings& settings) {
  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    allocate_into(outputs, part_.signature())(index, shape, bytes);
    return Destination(std::bit_cast<void*>(outputs_[index].reserve(bytes)), part_.place());
  };
  part_.run(arguments_, allocate, settings);
}

void Staging::download(std::span<HostTensor> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    transfers_.download(outputs[i].bytes(), outputs_[i].address());
}

}  // namespace ingot::runtime
