#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "support/shape.hpp"

namespace ingot {

/// An immutable, strided view of shared memory. A weight stays a view of its file's bytes through
/// transposes, slices and broadcasts, and is copied once, into the module. Elements need not be aligned.
class Tensor {
 public:
  /// An empty vector.
  Tensor() : Tensor(DType::f32, {0}, nullptr) {}
  /// A dense view. Use `shared_ptr`'s aliasing constructor to point into a larger allocation.
  Tensor(DType dtype, Integers shape, std::shared_ptr<const std::byte> data);
  Tensor(DType dtype, Integers shape, Integers strides, std::shared_ptr<const std::byte> data);

  /// A new dense tensor, aligned to 64 bytes, which `fill` writes.
  static Tensor create(DType dtype, Integers shape, FunctionRef<void(std::span<std::byte>)> fill);
  /// A new dense tensor of values in row-major order, converted to `dtype`.
  static Tensor of_integers(DType dtype, Integers shape, const Integers& values);
  static Tensor of_reals(DType dtype, Integers shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Integers& shape() const { return shape_; }
  /// In elements; any may be zero or negative.
  const Integers& strides() const { return strides_; }
  TensorType type() const { return {dtype_, to_shape(shape_)}; }
  std::int64_t elements() const { return elements_; }
  std::int64_t bytes() const { return elements_ * size_of(dtype_); }
  /// The address of the first element.
  const std::byte* data() const { return data_.get(); }
  const std::shared_ptr<const std::byte>& storage() const { return data_; }

  bool is_dense() const;
  /// Whether there are elements and they are all one element of memory.
  bool is_splat() const;

  /// Another view of the same memory, which starts `offset` elements further on.
  Tensor view(Integers shape, Integers strides, std::int64_t offset = 0) const;
  /// This tensor if it is dense, and otherwise a dense copy.
  Tensor dense() const;
  /// Writes `bytes()` bytes, in row-major order.
  void copy_to(std::byte* destination) const;

  /// The elements in row-major order. Only an integer or boolean tensor has `integers`.
  Integers integers() const;
  std::vector<double> reals() const;

 private:
  DType dtype_;
  Integers shape_;
  Integers strides_;
  std::int64_t elements_;
  std::shared_ptr<const std::byte> data_;
};

/// Whether both have the same dtype, shape and bits.
bool operator==(const Tensor& left, const Tensor& right);

}  // namespace ingot
