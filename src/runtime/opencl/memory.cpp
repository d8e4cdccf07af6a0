#include "runtime/opencl/memory.hpp"

#include "runtime/errors.hpp"

namespace ingot::runtime::opencl {
namespace {

/// The low bits of an `Address` hold a byte offset, and the rest hold the buffer's number, which starts at 1.
constexpr unsigned offset_bits = 40;

}  // namespace

OpenClMemory::OpenClMemory(int number)
    : MemorySpace({Place::Kind::opencl, number}),
      device_(all_devices().at(number)),
      context_(create(api()->clCreateContext, api()->clReleaseContext, "opening a device", nullptr, 1,
                      &device_, nullptr, nullptr)),
      queue_(open_queue()) {}

Owned<cl_command_queue> OpenClMemory::open_queue() const {
  return create(api()->clCreateCommandQueue, api()->clReleaseCommandQueue, "opening a queue", context(),
                device_, 0);
}

Address OpenClMemory::allocate(std::size_t bytes) {
  if (const std::uint64_t most = number_of(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE); bytes > most) {
    throw MemoryError(concat("out of memory: the model needs a buffer of ", bytes,
                             " bytes, and the OpenCL device allows ", most));
  }
  Owned<cl_mem> buffer = create(api()->clCreateBuffer, api()->clReleaseMemObject, "a buffer", context_.get(),
                                CL_MEM_READ_WRITE, bytes, nullptr);
  const std::scoped_lock lock(mutex_);
  Address number = 1;
  while (buffers_.contains(number)) ++number;
  buffers_.emplace(number, std::move(buffer));
  return number << offset_bits;
}

void OpenClMemory::release(Address memory) noexcept {
  const std::scoped_lock lock(mutex_);
  buffers_.erase(memory >> offset_bits);
}

std::pair<cl_mem, std::size_t> OpenClMemory::locate(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto found = buffers_.find(address >> offset_bits);
  return {found != buffers_.end() ? found->second.get() : nullptr, address % (Address{1} << offset_bits)};
}

void OpenClMemory::upload(cl_command_queue queue, Address destination, std::span<const std::byte> source) {
  if (source.empty()) return;
  const auto [buffer, offset] = locate(destination);
  check(api()->clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, source.size(), source.data(), 0, nullptr,
                                    nullptr),
        "an upload");
}

void OpenClMemory::download(cl_command_queue queue, std::span<std::byte> destination, Address source) {
  if (destination.empty()) return;
  const auto [buffer, offset] = locate(source);
  check(api()->clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, destination.size(), destination.data(), 0,
                                   nullptr, nullptr),
        "a download");
}

void OpenClMemory::copy(cl_command_queue queue, Address destination, Address source, std::size_t bytes) {
  if (bytes == 0 || destination == source) return;
  const auto [to, to_offset] = locate(destination);
  const auto [from, from_offset] = locate(source);
  check(api()->clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, bytes, 0, nullptr, nullptr),
        "a copy");
}

void OpenClMemory::upload(Address destination, std::span<const std::byte> source) {
  upload(queue_.get(), destination, source);
}

void OpenClMemory::download(std::span<std::byte> destination, Address source) {
  download(queue_.get(), destination, source);
}

void OpenClMemory::copy(Address destination, Address source, std::size_t bytes) {
  copy(queue_.get(), destination, source, bytes);
}

void OpenClMemory::wait_for_queue() { check(api()->clFinish(queue_.get()), "a transfer"); }

std::shared_ptr<MemorySpace> open_memory(int number) { return std::make_shared<OpenClMemory>(number); }

}  // namespace ingot::runtime::opencl
