#include "backend/cpu/movement/block_store.hpp"

#include "backend/loops/cost_terms.hpp"

namespace ingot::cpu {

BlockStore::BlockStore(loops::Elements& elements, const Target& target, std::size_t outer_axes,
                       const Dim& rows, const Dim& columns)
    : elements_(elements), code_(elements.code()), target_(target), root_(elements.group().root()) {
  if (target.lanes(DType::f32) == 1 || root_->shape().back() == 1 || !find_runs(outer_axes)) return;
  // A run that starts in the middle of a block is transposed in whole vectors too.
  const std::int64_t spare_rows = product(runs_) == 1 ? 0 : target.vector_bytes / size_of(root_->dtype());
  staged_.emplace(elements, target, root_->dtype(), rows + spare_rows, columns,
                  TransposedBlock::strip_for(root_->dtype()));
}

Dim BlockStore::destination(Index index) const {
  for (const graph::Node* node : elements_.group().rearrangements())
    index = node->as<ops::Rearrangement>()->destination(index, node->operand(0)->shape());
  return offset_of(index, elements_.group().result_strides());
}

Index BlockStore::index_of(const Index& outer, const Dim& run, const Dim& step, const Dim& column) const {
  return joined(joined(outer, unflatten(run, runs_)), joined(unflatten(step, run_), {column}));
}

/// Splits the rows into the longest runs that are contiguous in the result, and returns whether those are
/// long enough to repay a transposition.
bool BlockStore::find_runs(std::size_t outer_axes) {
  constexpr std::int64_t shortest_run = 4;
  const Shape& shape = root_->shape();
  const Index anywhere = symbolic_index(shape);
  for (std::size_t axis = outer_axes; axis + 1 < shape.size(); ++axis) {
    runs_ = part(shape, outer_axes, axis);
    run_ = part(shape, axis, shape.size() - 1);
    if (loops::typical(product(run_)) < shortest_run) return false;
    const Dim step = Dim::symbol("#step", 0, product(run_) - 1);
    const Index index = joined(joined(part(anywhere, 0, axis), unflatten(step, run_)), {anywhere.back()});
    if (stride_along(destination(index), step) == Dim(1)) return true;
  }
  return false;
}

void BlockStore::put(const Block& block, const Index& index) const {
  if (!staged_) return elements_.store(index);
  const Dim row = flatten(part(index, block.outer.size(), index.size() - 1), joined(runs_, run_));
  staged_->write(row - block.rows.first, index.back() - block.columns.first, elements_.at(root_, index));
}

void BlockStore::flush(const Block& block) const {
  if (!staged_) return;
  if (product(runs_) == 1) {
    store_run(block, 0);
  } else {
    const Dim length = max(product(run_), 1);
    const Dim first = block.rows.first / length;
    code_.loop(ceil_divide(block.rows.end(), length) - first,
               [&](const Dim& i) { store_run(block, as_symbol(code_, first + i, product(runs_) - 1)); });
  }
  // The root is computed again for any later block, so it must not stay pinned.
  elements_.keep(root_, [](const Index&) { return std::nullopt; });
}

/// Stores the part of a run that lies in the block.
void BlockStore::store_run(const Block& block, const Dim& run) const {
  const Dim length = product(run_);
  const Dim begin = as_symbol(code_, max(block.rows.first - run * length, 0), length);
  const Dim count = as_symbol(code_, min(block.rows.end() - run * length, length) - begin, length);
  const TensorType& result = elements_.group().result()->type();
  const std::int64_t line = cache_line_bytes / size_of(result.dtype);
  const std::int64_t strip = TransposedBlock::strip_for(root_->dtype());

  const auto store_column = [&](const Dim& column, const Dim& column_in_strip) {
    // No hardware prefetcher follows the many short runs of a block, so each block prefetches for the next.
    if (estimate(result.bytes()) > target_.level2_bytes) {
      const Dim next = destination(index_of(block.outer, run, 0, column)) + begin + count;
      code_.loop(ceil_divide(count, line),
                 [&](const Dim& i) { code_.prefetch(elements_.result_pointer(), next + i * line); });
    }
    code_.vector_loop(count, target_.lanes(DType::f32), [&](const Dim& i) {
      elements_.pin(root_, staged_->read(i, column_in_strip));
      elements_.store(index_of(block.outer, run, begin + i, column));
    });
  };
  code_.loop(ceil_divide(block.columns.count, strip), [&](const Dim& number) {
    const Dim first = number * strip;
    staged_->transpose_strip(first, count, run * length + begin - block.rows.first);
    code_.loop(min(block.columns.count - first, strip), [&](const Dim& i) {
      store_column(as_symbol(code_, block.columns.first + first + i, root_->shape().back() - 1), i);
    });
  });
}

}  // namespace ingot::cpu
