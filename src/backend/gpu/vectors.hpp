// Chooses the vector width of a GPU kernel's memory accesses.
#pragma once

#include "ir/kernel/builder.hpp"

namespace ingot::gpu {

/// A shape divided into vectors, each of which a thread loads or stores at once. No vector is partial, so
/// none needs a mask.
class Vectors {
 public:
  /// Chooses the widest vectors that evenly divide a row, with at most `most` lanes.
  Vectors(Shape shape, DType dtype, std::int64_t most = most_lanes);
  /// Chooses the widest vectors that evenly divide the whole shape. They may span rows.
  static Vectors across_rows(const Shape& shape, DType dtype);

  int width() const { return width_; }
  Dim count() const { return product(shape_) / width_; }
  /// Returns the tensor index of one lane of vector `number`.
  Index index(const Dim& number, const Dim& lane) const;
  /// Emits a kernel's parallel loop, with a thread for each vector. `body` gets the index of the lanes.
  void in_parallel(kernel::Builder& code, FunctionRef<void(const Index&)> body) const;

 private:
  /// The width is limited because each lane becomes a separate statement in the source.
  static constexpr std::int64_t most_lanes = 8;

  Shape shape_;
  int width_;
};

}  // namespace ingot::gpu
