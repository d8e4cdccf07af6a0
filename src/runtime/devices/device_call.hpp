#pragma once

#include <deque>
#include <map>

#include "runtime/abi.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// The part of a context that is on a device: a stream, and the memory of one call at a time. Each method
/// throws Error.
class DeviceCall {
 public:
  DeviceCall(Device& device, std::size_t inputs, std::size_t outputs);

  /// Forgets what the last call left, however that ended.
  void begin();
  /// Where kernels can read an input that is on the host or on this device.
  Address input(std::size_t index, const Input& input);
  /// Waits for the kernels, and delivers the outputs that they could not write in place.
  void finish();
  /// Waits for the kernels of a call that has failed, since the caller may free the memory that they use.
  void abandon() noexcept;
  /// Waits for the device if it is far behind. Otherwise a loop that reads nothing would queue all its
  /// iterations at once, and could not be stopped.
  void limit_backlog();
  Stream& stream() const { return *stream_; }

  // What is behind the entries of `abi::Host`.
  Address workspace(std::size_t bytes) { return arena_.reserve(bytes); }
  Address output(std::size_t index, const Destination& destination, std::size_t bytes);
  Address allocate(std::size_t bytes);
  void release(Address block);
  void launch(const abi::Launch& launch, bool has_contraction);
  void copy(Address destination, Address source, std::size_t bytes) {
    ++backlog_;
    stream_->copy(destination, source, bytes);
  }
  const std::int64_t* read(Address source, std::size_t bytes);

 private:
  struct Delivery {
    Destination destination;
    Address source;
    std::size_t bytes;
  };

  /// The caller's work on its memory comes first. Returns whether kernels can use that memory where it is.
  bool borrow(Address memory);
  /// Kernels are not waited for, so a failed check is heard of only when the host next needs a value.
  void throw_any_failure();

  Device& device_;
  std::deque<DeviceMemory> inputs_;
  std::deque<DeviceMemory> outputs_;
  std::vector<Delivery> deliveries_;
  bool has_awaited_caller_ = false;
  DeviceMemory arena_;
  std::map<Address, std::unique_ptr<DeviceMemory>> blocks_;
  /// The messages of the checks in the kernels that have been launched since a failure was last looked for.
  std::vector<const char*> messages_;
  /// The launches and copies since the device was last waited for.
  std::int64_t backlog_ = 0;
  std::int64_t word_ = 0;
  std::unique_ptr<Stream> stream_;
};

}  // namespace ingot::runtime
