#include "backend/gpu/thread_block.hpp"

#include <utility>

namespace ingot::gpu {

using kernel::Opcode;

ThreadBlock::ThreadBlock(loops::Elements& elements, const Target& target, std::int64_t size,
                         std::int64_t shared_bytes)
    : elements_(elements),
      code_(elements.code()),
      target_(target),
      size_(size),
      thread_(code_.thread_in_block(size)),
      matrices_(shared_bytes != 0 ? code_.shared(DType::u8, shared_bytes) : Val()) {}

Dim ThreadBlock::below(const Dim& position, const Dim& end) const {
  return code_.symbol_for(code_.value(position), 0, end - 1);
}

/// Reduces within a warp by butterfly shuffles, and then through shared memory, up to 16 values in each
/// round.
Val ThreadBlock::all_reduce(Val own, FunctionRef<Val(Val, Val)> combine, std::int64_t count,
                            std::int64_t stride, const Dim& lane) {
  for (; count > 1 && stride < warp_size && target_.has_warps(); count /= 2, stride *= 2)
    own = combine(own, code_.emit(Opcode::shuffle, own.type(), {own}, stride));

  while (count > 1) {
    const auto [entry, is_new] = exchanges_.try_emplace({own.dtype(), own.lanes()});
    if (is_new) entry->second = code_.shared(own.dtype(), size_ * own.lanes());
    const Val exchange = entry->second;
    const std::int64_t fan_in = std::min<std::int64_t>(count, 16);
    const Dim first = thread_ - thread_ / stride % fan_in * stride;
    const auto value_of = [&](const Dim& i) {
      return code_.load(exchange, (first + i * stride) * own.lanes() + lane);
    };

    code_.store(exchange, thread_ * own.lanes() + lane, own);
    code_.barrier();
    const kernel::Variable total = code_.variable(value_of(0));
    code_.loop(fan_in - 1, [&](const Dim& i) { total.set(combine(total.get(), value_of(i + 1))); });
    own = total.get();
    code_.barrier();
    count /= fan_in;
    stride *= fan_in;
  }
  return own;
}

SharedMatrix ThreadBlock::matrix(const TileShape& shape, const Dim& first_byte) const {
  return {code_.as_pointer(code_.address(matrices_, first_byte), shape.dtype), shape.rows, shape.columns,
          shape.row_stride()};
}

void ThreadBlock::emit_iteration(const Dim& iteration, const TileShape& tile, const TileOrigin& origin,
                                 const Vectors& vectors, FunctionRef<void(const TilePosition&)> body) {
  const std::int64_t vectors_in_row = tile.columns / vectors.width();
  const Dim number = iteration * size_ + thread_;
  const Dim row = origin.first_row + number / vectors_in_row;
  const Dim vector = origin.first_column / vectors.width() + number % vectors_in_row;
  code_.when(code_.all_nonnegative({tile.rows * vectors_in_row - 1 - number}), [&] {
    code_.lanes(vectors.width(), [&](const Dim& lane) {
      body({.row = number / vectors_in_row,
            .column = number % vectors_in_row * vectors.width() + lane,
            .rows = unflatten(below(row, product(origin.rows)), origin.rows),
            .columns = vectors.index(below(vector, vectors.count()), lane),
            .conditions = {product(origin.rows) - 1 - row, vectors.count() - 1 - vector}});
    });
  });
}

void ThreadBlock::for_each_vector(const TileShape& tile, const TileOrigin& origin,
                                  FunctionRef<void(const TilePosition&)> body) {
  const Vectors vectors(origin.columns, tile.dtype,
                        std::max<std::int64_t>(tile.rows * tile.columns / size_, 1));
  code_.loop(count_iterations(tile, vectors), [&](const Dim& iteration) {
    emit_iteration(iteration, tile, origin, vectors, [&](const TilePosition& position) {
      code_.when(code_.all_nonnegative(position.conditions), [&] { body(position); });
    });
  });
}

/// Copies a vector asynchronously (`cp.async`) if it is contiguous in memory and has the tile's dtype. Any
/// other vector is held in registers until `commit_group`, unless that would take too many registers.
void ThreadBlock::fetch(const SharedMatrix& tile, const TileOrigin& origin,
                        FunctionRef<FetchSource(const TilePosition&)> locate) {
  constexpr std::int64_t max_held_vectors = 16;
  const TileShape shape{tile.memory.dtype(), tile.rows, tile.columns};
  const Vectors vectors(origin.columns, shape.dtype);

  // Emits the load of one vector, and returns a function that emits its store to shared memory.
  const auto start = [&](const Dim& iteration) -> std::function<void()> {
    const kernel::Variable held = code_.variable(0, {arithmetic_dtype(shape.dtype), vectors.width()});
    bool is_copied = false;
    emit_iteration(iteration, shape, origin, vectors, [&](const TilePosition& position) {
      const FetchSource source = locate(position);
      code_.branch(
          code_.all_nonnegative(joined(position.conditions, source.conditions)),
          [&] {
            const Val element = elements_.at(source.tensor, source.index);
            is_copied = target_.has_tensor_cores() &&
                        code_.async_copy(tile.memory, tile.offset(position.row, position.column), element);
            if (!is_copied) held.set(element);
          },
          [&] {
            if (is_copied) tile.set(position.row, position.column, 0);
          });
    });
    if (is_copied) return [] {};
    return [=, this] {
      emit_iteration(iteration, shape, origin, vectors, [&](const TilePosition& position) {
        tile.set(position.row, position.column, held.get());
      });
    };
  };
  const std::int64_t trip_count = count_iterations(shape, vectors).value();
  if (trip_count > max_held_vectors)
    return code_.loop(trip_count, [&](const Dim& iteration) { start(iteration)(); });
  for (std::int64_t iteration = 0; iteration < trip_count; ++iteration)
    pending_stores_.push_back(start(iteration));
}

void ThreadBlock::commit_group() {
  for (const auto& emit_store : std::exchange(pending_stores_, {})) emit_store();
  if (target_.has_tensor_cores()) code_.emit(Opcode::commit_group, {}, {});
}

void ThreadBlock::wait_group(std::int64_t pending) {
  if (target_.has_tensor_cores()) code_.emit(Opcode::wait_group, {}, {}, pending);
  code_.barrier();
}

}  // namespace ingot::gpu
