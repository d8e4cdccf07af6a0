// An owning tensor in CPU memory, for the copies that the runtime makes of inputs, outputs and variables.
#pragma once

#include <memory>
#include <new>
#include <span>
#include <vector>

#include "runtime/abi.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// A tensor that owns its memory, which is aligned so that a module writes it in place.
class HostTensor {
 public:
  HostTensor() = default;
  /// Allocates the memory, and leaves it uninitialized.
  HostTensor(DType dtype, std::span<const std::int64_t> shape, std::size_t bytes)
      : dtype_(dtype),
        shape_(shape.begin(), shape.end()),
        size_(bytes),
        data_(static_cast<std::byte*>(operator new(bytes, alignment))) {}

  std::span<const std::int64_t> shape() const { return shape_; }
  std::span<std::byte> bytes() const { return {data_.get(), size_}; }
  /// Returns a view, which stays valid when the tensor is moved.
  Input view() const { return {dtype_, shape_, data_.get()}; }

 private:
  static constexpr std::align_val_t alignment{abi::alignment};

  struct Delete {
    void operator()(std::byte* memory) const { operator delete(memory, alignment); }
  };

  DType dtype_ = DType::u8;
  std::vector<std::int64_t> shape_;
  std::size_t size_ = 0;
  std::unique_ptr<std::byte, Delete> data_;
};

/// Returns an `OutputAllocator` that makes each output of a run one of `outputs`.
inline auto allocate_into(std::span<HostTensor> outputs, const Signature& signature) {
  return [outputs, &signature](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    outputs[index] = {signature.outputs[index].dtype, shape, bytes};
    return outputs[index].bytes().data();
  };
}

}  // namespace ingot::runtime
