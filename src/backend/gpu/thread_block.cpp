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

/// In rounds. Within a warp each joins two threads' values, and otherwise up to sixteen.
Val ThreadBlock::combine(Val own, FunctionRef<Val(Val, Val)> how, std::int64_t count, std::int64_t stride,
                         const Dim& lane) {
  for (; count > 1 && stride < warp_size && target_.has_warps(); count /= 2, stride *= 2)
    own = how(own, code_.emit(Opcode::shuffle, own.type(), {own}, stride));

  while (count > 1) {
    const auto [entry, is_new] = exchanges_.try_emplace({own.dtype(), own.lanes()});
    if (is_new) entry->second = code_.shared(own.dtype(), size_ * own.lanes());
    const Val exchange = entry->second;
    const std::int64_t together = std::min<std::int64_t>(count, 16);
    const Dim first = thread_ - thread_ / stride % together * stride;
    const auto value_of = [&](const Dim& i) {
      return code_.load(exchange, (first + i * stride) * own.lanes() + lane);
    };

    code_.store(exchange, thread_ * own.lanes() + lane, own);
    code_.barrier();
    const kernel::Variable total = code_.variable(value_of(0));
    code_.loop(together - 1, [&](const Dim& i) { total.set(how(total.get(), value_of(i + 1))); });
    own = total.get();
    code_.barrier();
    count /= together;
    stride *= together;
  }
  return own;
}

SharedMatrix ThreadBlock::matrix(const Block& block, const Dim& first_byte) const {
  return {code_.as_pointer(code_.address(matrices_, first_byte), block.dtype), block.rows, block.columns,
          block.row_stride()};
}

void ThreadBlock::take_turn(const Dim& turn, const Block& tile, const Frame& frame, const Vectors& vectors,
                            FunctionRef<void(const Spot&)> body) {
  const std::int64_t in_row = tile.columns / vectors.width();
  const Dim number = turn * size_ + thread_;
  const Dim row = frame.first_row + number / in_row;
  const Dim vector = frame.first_column / vectors.width() + number % in_row;
  code_.when(code_.all_nonnegative({tile.rows * in_row - 1 - number}), [&] {
    code_.lanes(vectors.width(), [&](const Dim& lane) {
      body({.row = number / in_row,
            .column = number % in_row * vectors.width() + lane,
            .rows = unflatten(below(row, product(frame.rows)), frame.rows),
            .columns = vectors.index(below(vector, vectors.count()), lane),
            .conditions = {product(frame.rows) - 1 - row, vectors.count() - 1 - vector}});
    });
  });
}

void ThreadBlock::for_each_vector(const Block& tile, const Frame& frame,
                                  FunctionRef<void(const Spot&)> body) {
  const Vectors vectors(frame.columns, tile.dtype,
                        std::max<std::int64_t>(tile.rows * tile.columns / size_, 1));
  code_.loop(count_turns(tile, vectors), [&](const Dim& turn) {
    take_turn(turn, tile, frame, vectors, [&](const Spot& spot) {
      code_.when(code_.all_nonnegative(spot.conditions), [&] { body(spot); });
    });
  });
}

/// A vector is copied in the background if it lies whole in memory, in the tile's dtype. Any other waits in
/// registers for the end of the batch, unless that would take too many.
void ThreadBlock::fetch(const SharedMatrix& tile, const Frame& frame,
                        FunctionRef<Source(const Spot&)> locate) {
  constexpr std::int64_t most_turns_held = 16;
  const Block block{tile.memory.dtype(), tile.rows, tile.columns};
  const Vectors vectors(frame.columns, block.dtype);

  const auto start = [&](const Dim& turn) -> std::function<void()> {
    const kernel::Variable held =
        code_.variable(Val(0).as(code_, {arithmetic_dtype(block.dtype), vectors.width()}));
    bool is_copied = false;
    take_turn(turn, block, frame, vectors, [&](const Spot& spot) {
      const Source source = locate(spot);
      code_.branch(
          code_.all_nonnegative(joined(spot.conditions, source.conditions)),
          [&] {
            const Val element = elements_.at(source.tensor, source.index);
            is_copied = target_.has_tensor_cores() &&
                        code_.copy_later(tile.memory, tile.offset(spot.row, spot.column), element);
            if (!is_copied) held.set(element);
          },
          [&] {
            if (is_copied) tile.set(spot.row, spot.column, 0);
          });
    });
    if (is_copied) return [] {};
    return [=, this] {
      take_turn(turn, block, frame, vectors,
                [&](const Spot& spot) { tile.set(spot.row, spot.column, held.get()); });
    };
  };
  const std::int64_t turns = count_turns(block, vectors).value();
  if (turns > most_turns_held) return code_.loop(turns, [&](const Dim& turn) { start(turn)(); });
  for (std::int64_t turn = 0; turn < turns; ++turn) landings_.push_back(start(turn));
}

void ThreadBlock::end_batch() {
  for (const auto& land : std::exchange(landings_, {})) land();
  if (target_.has_tensor_cores()) code_.emit(Opcode::end_batch, {}, {});
}

void ThreadBlock::await(std::int64_t unfinished) {
  if (target_.has_tensor_cores()) code_.emit(Opcode::await, {}, {}, unfinished);
  code_.barrier();
}

}  // namespace ingot::gpu
