// TFLite stores a sparse tensor as TACO does, as a tree with one level for each axis. A dense level has every
// index under each parent, and a compressed (CSR) level lists those that it has. An axis may be cut into
// blocks, and then has a second level for the place in a block. The leaves are the stored elements, in order.
#include "frontend/tflite/sparsity.hpp"

#include <array>

#include "frontend/lowerings/context.hpp"

namespace ingot::tflite {
namespace {

/// A few bytes can describe any number of zeros.
constexpr std::int64_t most_dense_bytes = std::int64_t{1} << 30;

struct Level {
  bool is_compressed;
  std::int64_t extent;
  /// The step in the dense tensor for each index, in elements.
  std::int64_t stride;
  /// The children of parent `p` have the indices from `indices[segments[p]]` up to `indices[segments[p +
  /// 1]]`.
  Integers segments;
  Integers indices;
};

/// Reads a union of vectors, whose kind is in `field` and whose table is in the next.
Integers index_vector(const Table& table, int field) {
  constexpr std::array dtypes{DType::i32, DType::u16, DType::u8};
  const std::size_t kind = table.choice(field);
  if (kind < 1 || kind > dtypes.size()) fail("a compressed level has no segments or indices");
  const Tensor values = table.table(field + 1).vector(0, dtypes.at(kind - 1));
  return values.elements() > 0 ? values.integers() : Integers();
}

std::vector<Level> levels_of(const TensorInfo& tensor, const Integers& dense_strides) {
  enum Field : std::uint8_t { traversal_order, block_map, dim_metadata };
  enum LevelField : std::uint8_t { format, dense_size, segments, indices = 4 };
  const Integers order = tensor.sparsity.integers(traversal_order);
  const Integers blocked_axes = tensor.sparsity.integers(block_map);
  const std::vector<Table> metadata = tensor.sparsity.tables(dim_metadata);
  const std::int64_t rank = std::ssize(tensor.shape);
  if (std::ssize(blocked_axes) > rank || metadata.size() != order.size() ||
      !std::ranges::is_permutation(order, count_from(0, rank + std::ssize(blocked_axes))))
    fail("its levels are not one for each axis and each block");

  // These have the axes of whole blocks, and then the axes within a block.
  Integers extents = tensor.shape;
  Integers strides = dense_strides;
  for (const std::int64_t axis : blocked_axes) {
    const std::size_t level = std::ranges::find(order, std::ssize(extents)) - order.begin();
    const std::int64_t block = metadata[level].integer(dense_size);
    if (axis < 0 || axis >= rank || block < 1 || extents[axis] % block != 0)
      fail("its axis {} cannot have blocks of {}", axis, block);
    extents.push_back(block);
    strides.push_back(strides[axis]);
    extents[axis] /= block;
    strides[axis] *= block;
  }

  std::vector<Level> levels;
  for (const Table& table : metadata) {
    const std::int64_t axis = order[levels.size()];
    Level& level = levels.emplace_back(Level{table.choice(format) != 0, extents[axis], strides[axis]});
    if (level.is_compressed) {
      level.segments = index_vector(table, segments);
      level.indices = index_vector(table, indices);
    } else if (table.integer(dense_size) != level.extent) {
      fail("a dense level has {} indices where it should have {}", table.integer(dense_size), level.extent);
    }
  }
  return levels;
}

/// Calls `visit(position, offset)` for each leaf under the node at a position of the level before `levels`.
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

Tensor expand_levels(const TensorInfo& tensor) {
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

}  // namespace

Tensor densify(const TensorInfo& tensor) {
  return in_context([&] { return "the sparse constant " + quote(tensor.name); },
                    [&] { return expand_levels(tensor); });
}

}  // namespace ingot::tflite
