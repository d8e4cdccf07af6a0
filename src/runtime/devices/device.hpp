// What the runtime needs of a GPU, whichever interface reaches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/abi.hpp"
#include "runtime/contraction.hpp"
#include "runtime/devices/memory_space.hpp"

namespace ingot::runtime {

/// A module's kernels, if they are for a device.
struct DeviceCode {
  std::string_view target;   ///< `opencl`, `cuda:sm_NN`, a plug-in's, or empty
  std::string_view kernels;  ///< source for OpenCL, a cubin for CUDA, or a plug-in's program
};

/// A team is one block of threads. Threads that work alone are launched in blocks all the same.
inline std::int64_t threads_in_block(std::int64_t threads_per_task) {
  return threads_per_task > 1 ? threads_per_task : 64;
}

/// One launch of a kernel. The workers, each a thread or a team, take the tasks in turn.
struct Dispatch {
  std::int64_t kernel;
  std::int64_t threads_per_task;
  std::span<const std::int64_t> addresses;
  std::span<const std::int64_t> integers;
  std::int64_t tasks;
  std::int64_t workers;
  /// A kernel that fails its check `n` reports `earlier_failures + n` to its stream.
  std::int64_t earlier_failures;
  /// What a library may compute instead, or null.
  const abi::Contraction* contraction;

  std::int64_t blocks() const {
    return ((workers * threads_per_task) + threads_in_block(threads_per_task) - 1) /
           threads_in_block(threads_per_task);
  }
};

/// Work that a device does in order. One thread at a time may use it. Each method throws Error.
class Stream {
 public:
  virtual ~Stream() = default;

  /// `source` must last until the stream has been waited for.
  virtual void upload(Address destination, std::span<const std::byte> source) = 0;
  /// Waits.
  virtual void download(std::span<std::byte> destination, Address source) = 0;

  // The stream may hold these two back from the device, until it is asked for anything else.
  virtual void copy(Address destination, Address source, std::size_t bytes) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;
  /// Gives the device what is held back.
  virtual void submit() {}

  /// Returns when all its work is done.
  virtual void wait() = 0;
  /// Waits, and gives the first failure that a kernel has reported since it was last asked. Its number
  /// is 0 if there is none.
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

/// Memory of a device, which is kept for as long as it is large enough.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Device& device) : space_(device.memory().get()) {}
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  /// What it held is lost if it grows.
  Address reserve(std::size_t bytes);
  Address address() const { return address_; }

 private:
  MemorySpace* space_;
  Address address_ = 0;
  std::size_t bytes_ = 0;
};

struct DeviceDescription {
  std::string target;
  /// Among those of its interface.
  std::int64_t number;
  std::string name;
  std::string kind;  ///< `gpu`, `cpu` or `accelerator`
  std::uint64_t memory_bytes;
  /// Whether the modules for its interface run on it.
  bool is_chosen = false;
};

/// This machine's, of `cuda` or `opencl`, or of both. It loads their drivers.
std::vector<DeviceDescription> list_devices(std::string_view interface = {});

/// The one object for that device's memory, for as long as any holds it. Throws ArgumentError if there is no
/// such device.
std::shared_ptr<MemorySpace> memory_of(Place place);

/// Among the devices of an interface. Without one, that chooses.
using DeviceNumber = std::optional<std::int64_t>;

// These throw LoadError, in which the module is called `name`.
void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number = {});
std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number = {});

/// Whether a target is for CUDA or OpenCL.
bool is_gpu_target(std::string_view target);

}  // namespace ingot::runtime
