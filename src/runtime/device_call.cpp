#include "runtime/device_call.hpp"

#include <bit>

#include "ingot/error.hpp"

namespace ingot::runtime {

DeviceCall::DeviceCall(Device& device, std::size_t inputs, std::size_t outputs)
    : device_(device), destinations_(outputs), arena_(device), stream_(device.open_stream()) {
  while (inputs_.size() < inputs) inputs_.emplace_back(device);
  while (outputs_.size() < outputs) outputs_.emplace_back(device);
}

void DeviceCall::throw_any_failure() {
  if (messages_.empty()) return;
  const std::uint32_t number = stream_->take_failure();
  if (number != 0) throw Error(messages_.at(number - 1));
  messages_.clear();
}

void DeviceCall::begin() {
  stream_->wait();
  if (!messages_.empty()) stream_->take_failure();
  messages_.clear();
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
  stream_->wait();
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

void DeviceCall::release(Address block) {
  if (block == 0) return;
  stream_->submit();
  blocks_.erase(block);
}

void DeviceCall::launch(const abi::Launch& launch, bool has_contraction) {
  if (launch.tasks <= 0) return;
  const std::span addresses(reinterpret_cast<const std::int64_t*>(&launch + 1), launch.addresses);
  const std::span integers(addresses.data() + addresses.size(), launch.integers);
  const std::span messages(integers.data() + integers.size(), launch.failures);
  const auto* contraction = reinterpret_cast<const abi::Contraction*>(messages.data() + messages.size());
  const std::int64_t earlier = std::ssize(messages_);
  for (const std::int64_t message : messages) messages_.push_back(std::bit_cast<const char*>(message));
  stream_->launch({launch.kernel, launch.team, addresses, integers, launch.tasks, launch.workers, earlier,
                   has_contraction ? contraction : nullptr});
}

const std::int64_t* DeviceCall::read(Address source, std::size_t bytes) {
  stream_->download(std::as_writable_bytes(std::span(&word_, 1)).first(bytes), source);
  throw_any_failure();
  return &word_;
}

}  // namespace ingot::runtime
