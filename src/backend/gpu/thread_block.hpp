// Emits the cooperative operations of a thread block: reductions across threads, and staging tiles in shared
// memory.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/gpu/vectors.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

using kernel::Val;

inline constexpr std::int64_t warp_size = 32;

/// The dtype and size of a tile in shared memory. Rows are padded to avoid bank conflicts.
struct TileShape {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;

  std::int64_t row_stride() const { return columns + (kernel::widest_access / size_of(dtype)); }
  std::int64_t bytes() const { return rows * row_stride() * size_of(dtype); }
};

/// A strided view of a matrix in shared memory.
struct SharedMatrix {
  Val memory;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  Dim offset(const Dim& row, const Dim& column) const { return row * row_stride + column * column_stride; }
  Val at(const Dim& row, const Dim& column) const {
    return memory.builder().load(memory, offset(row, column));
  }
  void set(const Dim& row, const Dim& column, Val value) const {
    memory.builder().store(memory, offset(row, column), value);
  }
  SharedMatrix transposed() const { return {memory, columns, rows, column_stride, row_stride}; }
};

/// The position of a tile in a larger matrix, whose rows and columns each flatten some axes of a tensor.
struct TileOrigin {
  Shape rows;
  Shape columns;
  Dim first_row;
  Dim first_column;
};

/// The position of one vector of a tile.
struct TilePosition {
  /// The coordinates within the tile.
  Dim row;
  Dim column;
  /// The indices along the tensor axes of the `TileOrigin`. They are valid only if no condition is negative.
  Index rows;
  Index columns;
  std::vector<Dim> conditions;
};

/// The tensor element to load. It is in bounds only if no condition is negative.
struct FetchSource {
  const graph::Value* tensor;
  Index index;
  std::vector<Dim> conditions;
};

class ThreadBlock {
 public:
  /// `size` is the number of threads, and `shared_bytes` is the shared memory to reserve for matrices.
  ThreadBlock(loops::Elements& elements, const Target& target, std::int64_t size,
              std::int64_t shared_bytes = 0);

  /// Returns a block size with one thread for each item, rounded up to whole warps, and at most 256.
  static std::int64_t size_for(std::int64_t items) {
    return std::min<std::int64_t>(round_up(items, warp_size).value(), 256);
  }

  kernel::Builder& code() const { return code_; }
  std::int64_t size() const { return size_; }
  const Dim& thread() const { return thread_; }

  /// Returns a symbol for `position` that the simplifier assumes to be in [0, end). It is valid only where
  /// that holds.
  Dim below(const Dim& position, const Dim& end) const;

  /// Reduces `own` with `combine` across groups of `count` threads whose numbers are `stride` apart, and
  /// returns the result to every thread of the group. `count` must be a power of two, or a whole number of
  /// warps. `lane` is required if `own` is a vector.
  Val all_reduce(Val own, FunctionRef<Val(Val, Val)> combine, std::int64_t count, std::int64_t stride = 1,
                 const Dim& lane = 0);
  /// Returns the additional shared memory that `all_reduce` needs for scalars.
  static std::int64_t all_reduce_bytes(std::int64_t size, DType dtype) { return size * size_of(dtype); }

  SharedMatrix matrix(const TileShape& shape, const Dim& first_byte) const;

  /// Distributes a tile's vectors over the threads, and runs `body` on each vector that is in bounds.
  void for_each_vector(const TileShape& tile, const TileOrigin& origin,
                       FunctionRef<void(const TilePosition&)> body);

  /// Starts to load a tile into shared memory. Elements that are out of bounds become zeros.
  void fetch(const SharedMatrix& tile, const TileOrigin& origin,
             FunctionRef<FetchSource(const TilePosition&)> locate);
  /// Commits the fetches since the last commit, and must be called in the scope that started them. Work
  /// between the fetches and this call hides their latency.
  void commit_group();
  /// Waits until at most `pending` committed groups are in flight, and then synchronizes the block.
  void wait_group(std::int64_t pending = 0);

 private:
  /// Runs `body` on the vector that this thread handles in one iteration, if it has one.
  void emit_iteration(const Dim& iteration, const TileShape& tile, const TileOrigin& origin,
                      const Vectors& vectors, FunctionRef<void(const TilePosition&)> body);
  Dim count_iterations(const TileShape& tile, const Vectors& vectors) const {
    return ceil_divide(tile.rows * tile.columns / vectors.width(), size_);
  }

  loops::Elements& elements_;
  kernel::Builder& code_;
  const Target& target_;
  std::int64_t size_;
  Dim thread_;
  Val matrices_;
  /// The shared memory for `all_reduce`, by dtype and number of lanes.
  std::map<std::pair<DType, int>, Val> exchanges_;
  /// Emitters of the stores that move fetched vectors from registers to shared memory, for `commit_group`.
  std::vector<std::function<void()>> pending_stores_;
};

}  // namespace ingot::gpu
