// The memory of a CUDA device as a `MemorySpace`, with transfers on the legacy default stream.

#include <bit>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace {

/// Returns the handle CU_STREAM_LEGACY.
Handle default_stream() { return std::bit_cast<Handle>(std::uintptr_t{1}); }

class CudaMemory final : public MemorySpace {
 public:
  explicit CudaMemory(int number)
      : MemorySpace({Place::Kind::cuda, number}), context_(device_numbered(number)) {}

  Address allocate(std::size_t bytes) override {
    const Context::Scope scope(context_);
    Pointer memory = 0;
    check(api()->allocate(&memory, bytes), concat("a buffer of ", bytes, " bytes"));
    return memory;
  }

  void release(Address memory) noexcept override {
    const Context::Scope scope(context_);
    wait_for_context();
    api()->free(memory);
  }

  void upload(Address destination, std::span<const std::byte> source) override {
    const Context::Scope scope(context_);
    if (!source.empty())
      check(api()->upload(destination, source.data(), source.size(), default_stream()), "an upload");
  }

  void download(std::span<std::byte> destination, Address source) override {
    const Context::Scope scope(context_);
    if (!destination.empty())
      check(api()->download(destination.data(), source, destination.size(), default_stream()), "a download");
  }

  void copy(Address destination, Address source, std::size_t bytes) override {
    const Context::Scope scope(context_);
    if (bytes != 0) check(api()->copy(destination, source, bytes, default_stream()), "a copy");
  }

  void wait_for_queue() override {
    const Context::Scope scope(context_);
    check(api()->wait_for_stream(default_stream()), "the default stream");
  }

  void wait_for_others() override {
    const Context::Scope scope(context_);
    check(wait_for_context(), "work on the device");
  }

 private:
  Context context_;
};

}  // namespace

std::shared_ptr<MemorySpace> open_memory(int number) { return std::make_shared<CudaMemory>(number); }

}  // namespace ingot::runtime::cuda
