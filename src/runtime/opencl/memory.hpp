// The memory of an OpenCL device as a `MemorySpace`. OpenCL 1.2 has buffers but no pointers, so an `Address`
// is synthetic: `buffer_number << 40 | offset`.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "runtime/devices/memory_space.hpp"
#include "runtime/opencl/objects.hpp"

namespace ingot::runtime::opencl {

/// Owns the device's OpenCL context. A buffer belongs to one context, so all modules on a device share it.
class OpenClMemory final : public MemorySpace {
 public:
  explicit OpenClMemory(int number);

  Address allocate(std::size_t bytes) override;
  void release(Address memory) noexcept override;
  void upload(Address destination, std::span<const std::byte> source) override;
  void download(std::span<std::byte> destination, Address source) override;
  void copy(Address destination, Address source, std::size_t bytes) override;
  void wait_for_queue() override;
  /// Does nothing, since no other library can reach these buffers.
  void wait_for_others() override {}

  cl_device_id device() const { return device_; }
  cl_context context() const { return context_.get(); }
  Owned<cl_command_queue> open_queue() const;
  /// Splits an address into its buffer and offset. The buffer is null for the null address.
  std::pair<cl_mem, std::size_t> locate(Address address);

  // The same transfers, on any queue.
  void upload(cl_command_queue queue, Address destination, std::span<const std::byte> source);
  void download(cl_command_queue queue, std::span<std::byte> destination, Address source);
  void copy(cl_command_queue queue, Address destination, Address source, std::size_t bytes);

 private:
  cl_device_id device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::mutex mutex_;
  std::map<Address, Owned<cl_mem>> buffers_;
};

std::shared_ptr<MemorySpace> open_memory(int number);

}  // namespace ingot::runtime::opencl
