#include "backend/cpu/movement/transposition.hpp"

#include <unordered_set>

#include "backend/cpu/movement/probing.hpp"
#include "backend/cpu/movement/transposed_block.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::cpu {
namespace {

using kernel::Val;
using loops::Elements, loops::LoopNest;

bool is_reduced(const graph::Value* value) {
  return value->producer() != nullptr && value->producer()->as<ops::Reduction>() != nullptr;
}

/// Returns the piece of `extent` that a block covers.
LoopNest::Segment block_of(const Dim& extent, std::int64_t side, const Dim& block) {
  return {block * side, extent % side == 0 ? side : min(extent - block * side, side)};
}

/// Prefetches what a contiguous vector access at `offset` will touch when `counter` is one higher.
void prefetch_next(kernel::Builder& code, Val pointer, const Dim& offset, const Dim& counter) {
  const std::vector<Dim> symbols = symbols_of(offset);
  const auto is_vector = [&](const Dim& symbol) { return code.value(symbol).lanes() > 1; };
  if (!counter.is_symbol() || !mentions(offset, counter) || std::ranges::count_if(symbols, is_vector) != 1)
    return;
  const Dim& lane = *std::ranges::find_if(symbols, is_vector);
  const std::optional<Dim> step = stride_along(offset, counter);
  if (step && stride_along(offset, lane) == Dim(1)) code.prefetch(pointer, offset - lane + *step);
}

/// Makes each later load from an argument call `prefetch_next` first.
void prefetch_arguments(Elements& elements, const Dim& counter) {
  for (const graph::Value* argument : elements.group().body().arguments()) {
    elements.keep(argument, [&elements, argument, counter](const Index& index) -> std::optional<Val> {
      prefetch_next(elements.code(), elements.pointer(argument), elements.offset(argument, index), counter);
      return std::nullopt;
    });
  }
}

}  // namespace

Transposition::Transposition(const loops::Group& group, LoopSpace space, int width, Axes axes)
    : group_(&group), space_(std::move(space)), width_(width), axes_(axes) {
  const Shape extents = space_.extents();
  others_ = joined(part(extents, 0, axes.first_column), part(extents, axes.end_column, axes.first_row));
  rows_ = part(extents, axes.first_row, extents.size());
  columns_ = part(extents, axes.first_column, axes.end_column);
  choose_staged_leaves();
}

std::optional<Transposition> Transposition::plan(const loops::Group& group, const LoopSpace& space,
                                                 int width) {
  const std::int64_t rank = std::ssize(space.extents());
  std::optional<Transposition> best;
  const auto improves = [&](Axes axes) {
    Transposition candidate(group, space, width, axes);
    if (candidate.staged_.empty() || (best && candidate.cost_ >= best->cost_)) return false;
    best = std::move(candidate);
    return true;
  };
  // The search starts from single axes, and then flattens their neighbours into them while that pays.
  for (const std::int64_t column : count_from(0, rank - 1)) improves({column, column + 1, rank - 1});
  if (!best) return best;
  for (Axes axes = best->axes_; --axes.first_row >= axes.end_column;) {
    if (!improves(axes)) break;
  }
  for (Axes axes = best->axes_; --axes.first_column >= 0;) {
    if (!improves(axes)) break;
  }
  return best;
}

Index Transposition::index_at(const Index& others, const Dim& row, const Dim& column) const {
  const Index before = joined(part(others, 0, axes_.first_column), unflatten(column, columns_));
  const Index after = joined(part(others, axes_.first_column, others.size()), unflatten(row, rows_));
  return space_.index_of(joined(before, after));
}

std::vector<Transposition::Leaf> Transposition::leaves_at(const Index& index) const {
  std::vector<Leaf> leaves;
  std::unordered_set<const graph::Value*> seen;
  for (std::vector<Leaf> pending{{group_->root(), index}}; !pending.empty();) {
    const Leaf next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next.value).second) continue;
    const graph::Node* node = next.value->producer();
    if (node != nullptr && node->as<ops::Elementwise>() != nullptr) {
      for (const graph::Value* operand : node->operands())
        pending.push_back({operand, broadcast_index(next.index, operand->shape())});
    } else if (node != nullptr && node->as<ops::Reshape>() != nullptr) {
      pending.push_back({node->operand(0),
                         *ops::sole_source(*node->as<ops::Reshape>(), next.index, node->operand_types())});
    } else {
      leaves.push_back(next);
    }
  }
  return leaves;
}

Val Transposition::produce(Elements& elements, std::size_t leaf, const Index& index, int width) const {
  const auto [value, where] = leaves_at(index)[leaf];
  return is_reduced(value) ? elements.reduce(*value->producer(), where, width) : elements.at(value, where);
}

Elements::Output Transposition::consume(Elements& elements, const Index& index,
                                        FunctionRef<Val(std::size_t)> staged) const {
  const std::vector<Leaf> leaves = leaves_at(index);
  for (std::size_t i = 0; i < staged_.size(); ++i) {
    const Leaf& leaf = leaves[staged_[i]];
    elements.keep(leaf.value, [own = leaf.index, element = staged(i)](const Index& wanted) {
      return wanted == own ? std::optional(element) : std::nullopt;
    });
  }
  return elements.resolve(index);
}

void Transposition::choose_staged_leaves() {
  // A staged vector is stored, transposed and loaded again.
  constexpr std::int64_t staging_cost = 3;
  const LoopNest along_columns(joined(others_, {product(rows_), product(columns_)}), 1, width_);
  const LoopNest along_rows(joined(others_, {product(columns_), product(rows_)}), 1, width_);
  const auto cost_of = [&](const LoopNest& nest, std::int64_t arithmetic, Emit emit) {
    const auto at_root = [&](Elements& trial, Index point) {
      if (&nest == &along_rows) std::swap(point.end()[-2], point.back());
      emit(trial, index_at(part(point, 0, others_.size()), point.end()[-2], point.back()));
    };
    return nest_cost(nest, trace_vector(*group_, nest, at_root), arithmetic);
  };

  const std::vector<Leaf> leaves = leaves_at(symbolic_index(group_->root()->shape()));
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    const auto produce_on = [&](const LoopNest& nest, std::int64_t arithmetic) {
      return cost_of(nest, arithmetic,
                     [&](Elements& trial, const Index& index) { produce(trial, leaf, index, nest.width); });
    };
    if (leaves[leaf].value->type().elements() == 1 && !is_reduced(leaves[leaf].value)) continue;
    const double staged = produce_on(along_columns, staging_cost) + nest_cost(along_rows, {}, staging_cost);
    if (!is_reduced(leaves[leaf].value) && staged >= produce_on(along_rows, 0)) continue;
    staged_.push_back(leaf);
    cost_ += staged;
  }
  if (staged_.empty()) return;
  cost_ += cost_of(along_rows, arithmetic_of(*group_), [&](Elements& trial, const Index& index) {
    const auto zero = [&](std::size_t i) {
      return trial.code().integer(leaves[staged_[i]].value->dtype(), 0);
    };
    trial.store_together({consume(trial, index, zero)});
  });
}

loops::Kernel Transposition::build(const Target& target) const {
  const std::vector<Leaf> leaves = leaves_at(symbolic_index(group_->root()->shape()));
  const auto dtypes = mapped(staged_, [&](std::size_t leaf) { return leaves[leaf].value->dtype(); });
  const std::int64_t strip = std::ranges::max(mapped(dtypes, TransposedBlock::strip_for));
  // A block takes 16 or 32 KB, and its sides are at least two cache lines long.
  const std::int64_t side = strip > TransposedBlock::strip_for(DType::f32) ? 128 : 64;
  const Dim rows = product(rows_);
  const Dim columns = product(columns_);
  const Shape tasks = joined(others_, {ceil_divide(columns, side), ceil_divide(rows, side)});
  // No hardware prefetcher follows the many short runs of a block, so each task prefetches for the next.
  const bool prefetches = estimate(group_->result()->type().bytes()) > target.level2_bytes;

  Elements elements(*group_);
  kernel::Builder& code = elements.code();
  const auto blocks = mapped(dtypes, [&](DType dtype) {
    return TransposedBlock(
        elements, target, dtype, std::min(rows.range().high, side),
        round_up(std::min(columns.range().high, side), target.vector_bytes / size_of(dtype)), strip);
  });
  code.parallel(tasks, [&](const Index& task) {
    const LoopNest::Segment own_columns = block_of(columns, side, task.end()[-2]);
    const LoopNest::Segment own_rows = block_of(rows, side, task.back());
    const auto index_of = [&](const Dim& row, const Dim& column) {
      return index_at(part(task, 0, others_.size()), own_rows.first + row, own_columns.first + column);
    };
    if (prefetches) prefetch_arguments(elements, task.back());
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const LoopNest nest({own_rows.count, own_columns.count}, 1, width_);
      nest.serially(code, code, [&](const Index& at) {
        blocks[i].write(at[0], at[1], produce(elements, staged_[i], index_of(at[0], at[1]), nest.width));
      });
    }
    code.loop(ceil_divide(own_columns.count, strip), [&](const Dim& number) {
      const LoopNest::Segment own_strip = block_of(own_columns.count, strip, number);
      for (const TransposedBlock& block : blocks) block.transpose_strip(own_strip.first, own_rows.count);
      LoopNest({own_strip.count, own_rows.count}, 1, width_).serially(code, code, [&](const Index& at) {
        const auto staged = [&](std::size_t i) { return blocks[i].read(at[1], at[0]); };
        const Elements::Output output = consume(elements, index_of(at[1], own_strip.first + at[0]), staged);
        if (prefetches) prefetch_next(code, elements.result_pointer(), output.offset, task.back());
        elements.store_together({output});
      });
    });
  });
  return std::move(elements).finish();
}

}  // namespace ingot::cpu
