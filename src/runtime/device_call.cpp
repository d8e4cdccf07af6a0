#include "runtime/device_call.hpp"

#include <bit>

#include "ingot/error.hpp"

namespace ingot::runtime {

DeviceCall::DeviceCall(Device& device, std::size_t inputs, std::size_t outputs)
    : device_(device),
      destinations_(outputs),
      arena_(device),
      failure_(device),
      stream_(device.open_stream()) {
  while (inputs_.size() < inputs) inputs_.emplace_back(device);
  while (outputs_.size() < outputs) outputs_.emplace_back(device);
  clear_failure();
}

void DeviceCall::clear_failure() {
  const std::uint32_t none = 0;
  stream_->upload(failure_.reserve(sizeof none), std::as_bytes(std::span(&none, 1)));
  messages_.clear();
}

void DeviceCall::throw_any_failure() {
  if (messages_.empty()) return;
  std::uint32_t number = 0;
  stream_->download(std::as_writable_bytes(std::span(&number, 1)), failure_.address());
  if (number != 0) throw Error(messages_.at(number - 1));
  messages_.clear();
}

void DeviceCall::begin() {
  if (!messages_.empty()) clear_failure();
  blocks_.clear();
}

Address DeviceCall::upload_input(std::size_t index, std::span<const std::byte> input) {
  const Address memory = inputs_[index].reserve(input.size());
  stream_->upload(memory, input);
  return memory;
}

void DeviceCall::finish() {
  throw_any_failure();
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    stream_->download(destinations_[i], outputs_[i].address());
  blocks_.clear();
}

Address DeviceCall::output(std::size_t index, std::span<std::byte> destination) {
  destinations_[index] = destination;
  return outputs_[index].reserve(destination.size());
}

Address DeviceCall::allocate(std::size_t bytes) {
  auto block = std::make_unique<DeviceMemory>(device_);
  const Address memory = block->reserve(bytes);
  blocks_.emplace(memory, std::move(block));
  return memory;
}

void DeviceCall::launch(const abi::Launch& launch) {
  if (launch.tasks <= 0) return;
  const std::span addresses(reinterpret_cast<const std::int64_t*>(&launch + 1), launch.addresses);
  const std::span integers(addresses.data() + addresses.size(), launch.integers);
  const std::int64_t earlier = std::ssize(messages_);
  for (const std::int64_t message : std::span(integers.data() + integers.size(), launch.failures))
    messages_.push_back(std::bit_cast<const char*>(message));
  stream_->launch({launch.kernel, launch.team, addresses, integers, launch.tasks, launch.workers,
                   failure_.address(), earlier});
}

const std::int64_t* DeviceCall::read(Address source, std::size_t bytes) {
  throw_any_failure();
  stream_->download(std::as_writable_bytes(std::span(&word_, 1)).first(bytes), source);
  return &word_;
}

}  // namespace ingot::runtime
