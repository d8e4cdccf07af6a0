// The compiler's tensor of known values, which holds constants, weights and the interpreter's data.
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
  /// Constructs an empty tensor of type f32[0].
  Tensor() : Tensor(DType::f32, {0}, nullptr) {}
  /// Constructs a dense view. Use `shared_ptr`'s aliasing constructor to point into a larger allocation.
  Tensor(DType dtype, Integers shape, std::shared_ptr<const std::byte> data);
  Tensor(DType dtype, Integers shape, Integers strides, std::shared_ptr<const std::byte> data);

  /// Allocates a dense tensor, aligned to 64 bytes, and calls `fill` to write its elements.
  static Tensor create(DType dtype, Integers shape, FunctionRef<void(std::span<std::byte>)> fill);
  /// Create a dense tensor from values in row-major order, which are converted to `dtype`.
  static Tensor of_integers(DType dtype, Integers shape, const Integers& values);
  static Tensor of_reals(DType dtype, Integers shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Integers& shape() const { return shape_; }
  /// The strides, in elements. A stride may be zero or negative.
  const Integers& strides() const { return strides_; }
  TensorType type() const { return {dtype_, to_shape(shape_)}; }
  std::int64_t elements() const { return elements_; }
  std::int64_t bytes() const { return elements_ * size_of(dtype_); }
  /// The address of the first element.
  const std::byte* data() const { return data_.get(); }
  const std::shared_ptr<const std::byte>& storage() const { return data_; }

  bool is_dense() const;
  /// Whether the tensor is a non-empty broadcast of a single stored element.
  bool is_splat() const;

  /// Returns another view of the same memory, which starts `offset` elements after this one.
  Tensor view(Integers shape, Integers strides, std::int64_t offset = 0) const;
  /// Returns a dense copy in new memory.
  Tensor copy() const;
  /// Returns this tensor if it is dense, and otherwise a dense copy.
  Tensor dense() const;
  /// Writes `bytes()` bytes, in row-major order.
  void copy_to(std::byte* destination) const;

  /// Return the elements in row-major order. `integers` requires an integer or boolean dtype.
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
