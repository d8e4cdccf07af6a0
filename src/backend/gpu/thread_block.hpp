// The threads that share a task, and what they do together.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/gpu/vectors.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

using kernel::Val;

inline constexpr std::int64_t warp_size = 32;

/// The size of a matrix in shared memory. Rows are padded, so that neighbours start in different banks.
struct Block {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;

  std::int64_t row_stride() const { return columns + (kernel::widest_access / size_of(dtype)); }
  std::int64_t bytes() const { return rows * row_stride() * size_of(dtype); }
};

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

/// Where a tile starts in a larger matrix, whose rows and columns each run over some axes of a tensor.
struct Frame {
  Shape rows;
  Shape columns;
  Dim first_row;
  Dim first_column;
};

/// A vector of a tile.
struct Spot {
  /// In the tile.
  Dim row;
  Dim column;
  /// Along the axes of the frame. They mean nothing where a condition is negative.
  Index rows;
  Index columns;
  std::vector<Dim> conditions;
};

/// An element of a tensor, which exists where no condition is negative.
struct Source {
  const graph::Value* tensor;
  Index index;
  std::vector<Dim> conditions;
};

class ThreadBlock {
 public:
  /// `shared_bytes` is the room for matrices.
  ThreadBlock(loops::Elements& elements, const Target& target, std::int64_t size,
              std::int64_t shared_bytes = 0);

  /// Whole warps, with a thread for each item unless there are very many.
  static std::int64_t size_for(std::int64_t items) {
    return std::min<std::int64_t>(round_up(items, warp_size).value(), 256);
  }

  kernel::Builder& code() const { return code_; }
  std::int64_t size() const { return size_; }
  const Dim& thread() const { return thread_; }

  /// A symbol for a position. It is of use only where that is below `end`.
  Dim below(const Dim& position, const Dim& end) const;

  /// Gives each thread the combination of the values of `count` threads, itself among them, whose numbers are
  /// `stride` apart. The count is a power of two, or a number of warps. A vector needs its `lane`.
  Val combine(Val own, FunctionRef<Val(Val, Val)> how, std::int64_t count, std::int64_t stride = 1,
              const Dim& lane = 0);
  /// What that needs besides the room for matrices, for scalars.
  static std::int64_t bytes_to_combine(std::int64_t size, DType dtype) { return size * size_of(dtype); }

  SharedMatrix matrix(const Block& block, const Dim& first_byte) const;

  /// Gives each vector of a tile to one thread, which runs `body` in its lanes unless the tile sticks out
  /// there.
  void for_each_vector(const Block& tile, const Frame& frame, FunctionRef<void(const Spot&)> body);

  /// Starts to fill a tile, with zeros where it sticks out or has no source.
  void fetch(const SharedMatrix& tile, const Frame& frame, FunctionRef<Source(const Spot&)> locate);
  /// Ends a batch of fetches, in the scope that began them. Work since then has hidden their latency.
  void end_batch();
  /// Waits for the team, and for all its batches but the last `unfinished`.
  void await(std::int64_t unfinished = 0);

 private:
  /// Runs `body` in the lanes of this thread's vector for one turn, if it has one.
  void take_turn(const Dim& turn, const Block& tile, const Frame& frame, const Vectors& vectors,
                 FunctionRef<void(const Spot&)> body);
  Dim count_turns(const Block& tile, const Vectors& vectors) const {
    return ceil_divide(tile.rows * tile.columns / vectors.width(), size_);
  }

  loops::Elements& elements_;
  kernel::Builder& code_;
  const Target& target_;
  std::int64_t size_;
  Dim thread_;
  Val matrices_;
  std::map<std::pair<DType, int>, Val> exchanges_;
  /// Stores of what fetches hold in registers.
  std::vector<std::function<void()>> landings_;
};

}  // namespace ingot::gpu
