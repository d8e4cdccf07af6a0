// The runtime's abstraction of a GPU: devices, streams, launches and memory. runtime/cuda and runtime/opencl
// implement it, and are called its interfaces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/device.hpp"
#include "runtime/abi.hpp"
#include "runtime/contraction.hpp"
#include "runtime/devices/allowance.hpp"
#include "runtime/devices/memory_space.hpp"

namespace ingot::runtime {

/// A module's kernels, if they are for a device.
struct DeviceCode {
  std::string_view target;   ///< `opencl`, `cuda:sm_NN`, a plug-in's, or empty
  std::string_view kernels;  ///< source for OpenCL, a cubin for CUDA, or a plug-in's program
};

/// Returns the size of a thread block. A task of several threads is one block. Tasks of a single thread are
/// launched in blocks of 64.
inline std::int64_t threads_in_block(std::int64_t threads_per_task) {
  return threads_per_task > 1 ? threads_per_task : 64;
}

/// One launch of a kernel. Each worker is a thread or a thread block, and the workers share the tasks
/// round-robin.
struct Dispatch {
  std::int64_t kernel;
  std::int64_t threads_per_task;
  std::span<const std::int64_t> addresses;
  std::span<const std::int64_t> integers;
  std::int64_t tasks;
  std::int64_t workers;
  /// A kernel that fails its check `n` reports `earlier_failures + n` to its stream.
  std::int64_t earlier_failures;
  /// The matmul or convolution that a vendor library may compute instead, or null.
  const abi::Contraction* contraction;

  std::int64_t blocks() const {
    return ((workers * threads_per_task) + threads_in_block(threads_per_task) - 1) /
           threads_in_block(threads_per_task);
  }
};

/// An in-order queue of work on a device. One thread at a time may use it. Each method throws Error.
class Stream {
 public:
  virtual ~Stream() = default;

  /// `source` must last until the stream has been waited for.
  virtual void upload(Address destination, std::span<const std::byte> source) = 0;
  /// Blocks until the data has arrived.
  virtual void download(std::span<std::byte> destination, Address source) = 0;

  // The stream may defer copies and launches until any other method is called.
  virtual void copy(Address destination, Address source, std::size_t bytes) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;
  /// Sends deferred work to the device.
  virtual void submit() {}

  /// Returns when all its work is done.
  virtual void wait() = 0;
  /// Waits, and returns the first failure that a kernel has reported since the last call. Its number is 0 if
  /// there is none.
  virtual abi::Failure take_failure() = 0;
};

/// A device with one module's kernels loaded. Any number of threads may use it.
class Device {
 public:
  explicit Device(std::shared_ptr<MemorySpace> memory) : memory_(std::move(memory)) {}
  virtual ~Device() = default;

  const std::shared_ptr<MemorySpace>& memory() const { return memory_; }
  virtual std::unique_ptr<Stream> open_stream() = 0;

 private:
  std::shared_ptr<MemorySpace> memory_;
};

/// A device buffer that is reallocated only when it must grow.
class DeviceMemory {
 public:
  /// The buffer is charged to `allowance`, if there is one. Both arguments must outlive it.
  explicit DeviceMemory(MemorySpace& space, Allowance* allowance = nullptr)
      : space_(space), charge_(allowance) {}
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  /// Returns the address of at least `bytes` bytes. The contents are lost if the buffer grows.
  Address reserve(std::size_t bytes);
  Address address() const { return address_; }
  bool has_room_for(std::size_t bytes) const { return address_ != 0 && bytes <= bytes_; }

 private:
  MemorySpace& space_;
  Charge charge_;
  Address address_ = 0;
  std::size_t bytes_ = 0;
};

/// Lists this machine's devices for `cuda` or `opencl`, or for both if `interface` is empty. Loads their
/// drivers.
std::vector<DeviceDescription> list_devices(std::string_view interface = {});

/// Returns a device's memory space, which all callers share while any holds it. Throws ArgumentError if there
/// is no such device.
std::shared_ptr<MemorySpace> memory_of(Place place);

/// A device's index among those of its interface. If it is empty, the interface picks its default device.
using DeviceNumber = std::optional<std::int64_t>;

/// Throws LoadError, which calls the module `name`, unless this machine can run `code`.
void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number = {});
/// Loads kernels that `check_device` has accepted. Returns null for a CPU's module.
std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number = {});

/// Whether a target is for CUDA or OpenCL.
bool is_gpu_target(std::string_view target);

}  // namespace ingot::runtime
