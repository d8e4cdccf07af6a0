// TFLite stores a sparse tensor as TACO does, as a tree with one level for each axis. A dense level has every
// index under each parent, and a compressed (CSR) level lists those that it has. An axis may be cut into
// blocks, and then has a second level for the offset within a block. The leaves are the stored elements, in
// order.
#include "frontend/tflite/model.hpp"

namespace ingot::tflite {
namespace {

/// The limit on a dense result, since a few bytes can describe any number of zeros.
constexpr std::int64_t most_dense_bytes = std::int64_t{1} << 30;

struct Level {
  bool is_compressed;
  std::int64_t extent;
  /// The step in the dense tensor for each index, in elements.
  std::int64_t stride;
  /// As in CSR, the children of parent `p` are at the positions from `segments[p]` up to `segments[p + 1]`,
  /// and `indices` has the index of the child at each position.
  Integers segments;
  Integers indices;
};

/// Reads the union `SparseIndexVector`.
Integers index_vector(const Table& member) {
  if (const auto vector = member.as<schema::Int32Vector>()) return vector.values();
  if (const auto vector = member.as<schema::Uint16Vector>()) return vector.values().integers();
  if (const auto vector = member.as<schema::Uint8Vector>()) return vector.values().integers();
  fail("a compressed level has no segments or indices");
}

std::vector<Level> levels_of(const TensorInfo& tensor, const Integers& dense_strides) {
  const Integers order = tensor.sparsity.traversal_order();
  const Integers blocked_axes = tensor.sparsity.block_map();
  const std::vector<schema::DimensionMetadata> metadata = tensor.sparsity.dim_metadata();
  const std::int64_t rank = std::ssize(tensor.shape);
  if (std::ssize(blocked_axes) > rank || metadata.size() != order.size() ||
      !std::ranges::is_permutation(order, count_from(0, rank + std::ssize(blocked_axes))))
    fail("its levels are not one for each axis and each block");

  // The extents and strides of the axes that count whole blocks, and then of the axes within a block.
  Integers extents = tensor.shape;
  Integers strides = dense_strides;
  for (const std::int64_t axis : blocked_axes) {
    const std::size_t level = std::ranges::find(order, std::ssize(extents)) - order.begin();
    const std::int64_t block = metadata[level].dense_size();
    if (axis < 0 || axis >= rank || block < 1 || extents[axis] % block != 0)
      fail("its axis {} cannot have blocks of {}", axis, block);
    extents.push_back(block);
    strides.push_back(strides[axis]);
    extents[axis] /= block;
    strides[axis] *= block;
  }

  std::vector<Level> levels;
  for (const schema::DimensionMetadata& table : metadata) {
    const std::int64_t axis = order[levels.size()];
    const bool is_compressed = schema::DimensionType{table.format()} != schema::DimensionType::DENSE;
    Level& level = levels.emplace_back(Level{is_compressed, extents[axis], strides[axis]});
    if (level.is_compressed) {
      level.segments = index_vector(table.array_segments());
      level.indices = index_vector(table.array_indices());
    } else if (table.dense_size() != level.extent) {
      fail("a dense level has {} indices where it should have {}", table.dense_size(), level.extent);
    }
  }
  return levels;
}

/// Calls `visit(position, offset)` for each leaf of a subtree, with its position among the stored elements
/// and its offset in the dense tensor. The subtree's root is at `position` in the level above `levels`.
void for_each_leaf(std::span<const Level> levels, std::int64_t position, std::int64_t offset,
                   FunctionRef<void(std::int64_t, std::int64_t)> visit) {
  if (levels.empty()) return visit(position, offset);
  const Level& level = levels.front();
  if (level.is_compressed && position + 1 >= std::ssize(level.segments)) fail("it has too few segments");
  const std::int64_t first = level.is_compressed ? level.segments[position] : position * level.extent;
  const std::int64_t end = level.is_compressed ? level.segments[position + 1] : first + level.extent;
  if (level.is_compressed && (first < 0 || end < first || end > std::ssize(level.indices)))
    fail("its segment from {} to {} is not among its {} indices", first, end, level.indices.size());
  for (std::int64_t child = first; child < end; ++child) {
    const std::int64_t index = level.is_compressed ? level.indices[child] : child - first;
    if (index < 0 || index >= level.extent) fail("its index {} is not below {}", index, level.extent);
    for_each_leaf(levels.subspan(1), child, offset + (index * level.stride), visit);
  }
}

}  // namespace

Tensor densify(const TensorInfo& tensor) {
  const TensorType type{tensor.dtype, to_shape(tensor.shape)};
  if (tensor.dtype == DType::boolean || traits(tensor.dtype).bits < 8)
    fail("a sparse {} is not supported", type);
  if (type.bytes().value() > most_dense_bytes) fail("{} takes more than {} bytes", type, most_dense_bytes);
  Tensor layout(tensor.dtype, tensor.shape, nullptr);
  if (layout.elements() == 0) return layout;
  const std::vector<Level> levels = levels_of(tensor, layout.strides());
  const std::int64_t size = size_of(tensor.dtype);
  const std::int64_t stored = static_cast<std::int64_t>(tensor.data.size) / size;
  return Tensor::create(tensor.dtype, tensor.shape, [&](std::span<std::byte> dense) {
    std::ranges::fill(dense, std::byte{0});
    for_each_leaf(levels, 0, 0, [&](std::int64_t position, std::int64_t offset) {
      if (position >= stored) fail("it stores {} elements, and its indices need more", stored);
      std::memcpy(&dense[offset * size], tensor.data.data.get() + (position * size), size);
    });
  });
}

}  // namespace ingot::tflite
