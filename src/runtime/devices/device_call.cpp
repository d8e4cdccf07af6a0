#include "runtime/devices/device_call.hpp"

#include <bit>
#include <utility>

#include "runtime/bad_index.hpp"

namespace ingot::runtime {

DeviceCall::DeviceCall(Device& device, std::size_t inputs, std::size_t outputs)
    : memory_(*device.memory()), arena_(memory_), stream_(device.open_stream()) {
  while (inputs_.size() < inputs) inputs_.emplace_back(memory_);
  while (outputs_.size() < outputs) outputs_.emplace_back(memory_);
}

void DeviceCall::throw_any_failure() {
  if (messages_.empty()) return;
  const auto [number, index, extent] = stream_->take_failure();
  if (number == 0) return messages_.clear();
  const char* message = messages_.at(number - 1);
  // Only a bounds check sets the extent, which is otherwise -1.
  if (extent < 0) throw Error(message);
  throw IndexError({IndexCheck::decode(message), index, extent});
}

void DeviceCall::limit_backlog() {
  constexpr std::int64_t most_queued = 2048;
  if (backlog_ < most_queued) return;
  backlog_ = 0;
  stream_->wait();
  throw_any_failure();
}

void DeviceCall::begin() {
  if (!messages_.empty()) stream_->take_failure();
  messages_.clear();
  blocks_.clear();
  output_copies_.clear();
  has_awaited_caller_ = false;
  backlog_ = 0;
}

bool DeviceCall::can_use_in_place(Address memory) {
  constexpr Address widest_access = 16;
  if (!std::exchange(has_awaited_caller_, true)) memory_.wait_for_queue();
  return memory != 0 && memory % widest_access == 0;
}

Address DeviceCall::input(std::size_t index, const Input& input) {
  const auto address = std::bit_cast<Address>(input.data);
  if (!input.place.is_host() && can_use_in_place(address)) return address;
  const std::span<const std::byte> bytes = bytes_of(input);
  const Address staged = inputs_[index].reserve(bytes.size());
  if (input.place.is_host()) {
    stream_->upload(staged, bytes);
  } else {
    stream_->copy(staged, address, bytes.size());
  }
  return staged;
}

Address DeviceCall::output(std::size_t index, const Destination& destination, std::size_t bytes) {
  const auto address = std::bit_cast<Address>(destination.data);
  if (!destination.place.is_host() && can_use_in_place(address)) return address;
  output_copies_.push_back({destination, outputs_[index].reserve(bytes), bytes});
  return output_copies_.back().source;
}

void DeviceCall::finish() {
  throw_any_failure();
  for (const auto& [destination, source, bytes] : output_copies_) {
    if (destination.place.is_host()) {
      stream_->download({static_cast<std::byte*>(destination.data), bytes}, source);
    } else {
      stream_->copy(std::bit_cast<Address>(destination.data), source, bytes);
    }
  }
  stream_->wait();
  blocks_.clear();
}

void DeviceCall::abandon() noexcept {
  try {
    stream_->wait();
    blocks_.clear();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
  }
}

Address DeviceCall::allocate(std::size_t bytes) {
  auto block = std::make_unique<DeviceMemory>(memory_);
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
  ++backlog_;
  stream_->launch({launch.kernel, launch.threads_per_task, addresses, integers, launch.tasks, launch.workers,
                   earlier, has_contraction ? contraction : nullptr});
}

const std::int64_t* DeviceCall::read(Address source, std::size_t bytes) {
  stream_->download(std::as_writable_bytes(std::span(&word_, 1)).first(bytes), source);
  backlog_ = 0;
  throw_any_failure();
  return &word_;
}

}  // namespace ingot::runtime
