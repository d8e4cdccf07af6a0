#include "backend/gpu/vectors.hpp"

#include <numeric>

namespace ingot::gpu {
namespace {

std::int64_t row_factor(const Shape& shape) { return shape.empty() ? 1 : common_factor(shape.back()); }

}  // namespace

Vectors::Vectors(Shape shape, DType dtype, std::int64_t most)
    : shape_(std::move(shape)),
      width_(static_cast<int>(std::gcd(
          row_factor(shape_), std::min({kernel::widest_access / size_of(dtype), most, most_lanes})))) {}

Vectors Vectors::across_rows(const Shape& shape, DType dtype) {
  Vectors flat({product(shape)}, dtype);
  flat.shape_ = shape;
  return flat;
}

Index Vectors::index(const Dim& number, const Dim& lane) const {
  if (shape_.empty() || row_factor(shape_) % width_ != 0) return unflatten(number * width_ + lane, shape_);
  // Adding the lane last keeps it out of every division, even if the row's length is symbolic.
  Shape in_vectors = shape_;
  in_vectors.back() = shape_.back() / width_;
  Index index = unflatten(number, in_vectors);
  index.back() = index.back() * width_ + lane;
  return index;
}

void Vectors::in_parallel(kernel::Builder& code, FunctionRef<void(const Index&)> body) const {
  code.parallel({count()}, [&](const Index& task) {
    code.lanes(width_, [&](const Dim& lane) { body(index(task[0], lane)); });
  });
}

}  // namespace ingot::gpu
