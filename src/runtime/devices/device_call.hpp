// The GPU side of a call to a module: it stages inputs and outputs, serves the generated entry point's
// requests for memory and launches, and turns the kernels' failed checks into exceptions.
#pragma once

#include <deque>
#include <map>

#include "runtime/abi.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// A context's state on a device: a stream, and the memory of one call at a time. Each method throws Error.
class DeviceCall {
 public:
  DeviceCall(Device& device, std::size_t inputs, std::size_t outputs);

  /// Clears the state of the previous call, whether that succeeded or failed.
  void begin();
  /// Returns an address at which kernels can read an input, copying it if needed. The input must be on the
  /// host or on this device.
  Address input(std::size_t index, const Input& input);
  /// Waits for the kernels, and delivers the outputs that they could not write in place.
  void finish();
  /// Waits for the kernels of a call that has failed, since the caller may free the memory that they use.
  void abandon() noexcept;
  /// Waits for the device if it is far behind. Otherwise a loop that reads nothing would queue all its
  /// iterations at once, and could not be stopped.
  void limit_backlog();
  Stream& stream() const { return *stream_; }

  // These implement the entries of `abi::Host`.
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
  /// A copy from a staging buffer to the caller's output, made when the call finishes.
  struct OutputCopy {
    Destination destination;
    Address source;
    std::size_t bytes;
  };

  /// Returns whether kernels can use the caller's device memory in place, which needs 16-byte alignment. The
  /// first use in a call waits for the work that the caller has queued.
  bool can_use_in_place(Address memory);
  /// Throws if a kernel has failed a check. Kernels run asynchronously, so a failure is noticed only when the
  /// host next waits for the device.
  void throw_any_failure();

  MemorySpace& memory_;
  std::deque<DeviceMemory> inputs_;
  std::deque<DeviceMemory> outputs_;
  std::vector<OutputCopy> output_copies_;
  bool has_awaited_caller_ = false;
  DeviceMemory arena_;
  std::map<Address, std::unique_ptr<DeviceMemory>> blocks_;
  /// The messages of the checks in the kernels that have been launched since a failure was last looked for.
  /// Failure number `n` has the message at `n - 1`.
  std::vector<const char*> messages_;
  /// The launches and copies since the device was last waited for.
  std::int64_t backlog_ = 0;
  std::int64_t word_ = 0;
  std::unique_ptr<Stream> stream_;
};

}  // namespace ingot::runtime
