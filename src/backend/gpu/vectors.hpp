#pragma once

#include "support/shape.hpp"

namespace ingot::gpu {

/// A shape cut into vectors, each of which a thread moves at once. They are all whole, so none needs a mask.
class Vectors {
 public:
  /// The widest that divide each row, with at most `most` lanes.
  Vectors(Shape shape, DType dtype, std::int64_t most = most_lanes);
  /// The widest that divide the whole.
  static Vectors across_rows(const Shape& shape, DType dtype);

  int width() const { return width_; }
  Dim count() const { return product(shape_) / width_; }
  /// Of a lane of the vector with this number.
  Index index(const Dim& number, const Dim& lane) const;

 private:
  /// Each lane is a statement of its own in the source.
  static constexpr std::int64_t most_lanes = 8;

  Shape shape_;
  int width_;
};

}  // namespace ingot::gpu
