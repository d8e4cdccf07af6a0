// Converts sparse tensors, which ONNX stores in coordinate (COO) format, to dense ones.
#include "frontend/onnx/tensors.hpp"

namespace ingot::onnx {
namespace {

/// The limit on the dense size, since a few bytes of a file can ask for any.
constexpr std::int64_t most_bytes = std::int64_t{1} << 31;

/// Returns the row-major position of each value. `indices` holds either such positions or rows of
/// coordinates.
Integers positions_of(const Tensor& indices, const Integers& dims, std::int64_t count) {
  const bool is_flat = indices.shape() == Integers{count};
  if (indices.dtype() != DType::i64 || (!is_flat && indices.shape() != Integers{count, std::ssize(dims)}))
    fail("indices of type {} cannot place {} values in {}", indices.type(), count, to_shape(dims));
  const Integers extents = is_flat ? Integers{product(to_shape(dims)).value()} : dims;
  const Integers coordinates = indices.integers();
  Integers positions(count);
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const std::int64_t extent = extents[i % extents.size()];
    if (coordinates[i] < 0 || coordinates[i] >= extent) fail("its index {} is out of range", coordinates[i]);
    std::int64_t& position = positions[i / extents.size()];
    position = (position * extent) + coordinates[i];
  }
  return positions;
}

}  // namespace

Tensor TensorReader::densify(const SparseTensorProto& sparse) {
  const Tensor values = decode(sparse.values).dense();
  const TensorType type{values.dtype(), checked_shape(sparse.dims)};
  if (type.bytes().value() > most_bytes)
    fail("as {} it would take {} bytes, and the limit for a sparse tensor is {}", type, type.bytes(),
         most_bytes);

  const Integers positions = values.elements() == 0
                                 ? Integers()
                                 : positions_of(decode(sparse.indices), sparse.dims, values.elements());
  const std::int64_t size = size_of(type.dtype);
  return Tensor::create(type.dtype, sparse.dims, [&](std::span<std::byte> dense) {
    std::ranges::fill(dense, std::byte{0});
    for (std::size_t i = 0; i < positions.size(); ++i)
      std::copy_n(values.data() + (i * size), size, &dense[positions[i] * size]);
  });
}

}  // namespace ingot::onnx
