// Fused attention, tiled over queries, so that only the scores of one block of queries exist at a time.
// Unlike FlashAttention, it keeps whole rows of scores in scratch memory, so the softmax is the ordinary one
// that subtracts the row's maximum, not the online one.
//
//   in parallel, for each head and share of the queries
//     pack the head's keys and values into panels
//     for each block of queries
//       scores = Q Kᵀ, for the keys that causality lets any of these queries see
//       for each row: weights = exp(scores - max(scores))
//       multiply the weights by V, divide by each row's sum, and run the epilogue
//
// Packing does not pay for fewer than four queries, as in decoding. Each then reads K and V in place.
//
// Narrow floats are widened as they are packed or loaded, so scratch memory and all arithmetic are in f32.
//
// For example, with 1,000 queries and keys and blocks of 36 queries, a worker holds about 36,000 scores
// instead of a million.
#include <bit>
#include <functional>
#include <limits>

#include "backend/cpu/algorithm.hpp"
#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/instr/ir.hpp"
#include "ir/kernel/math.hpp"
#include "ir/kernel/summation.hpp"
#include "ir/ops/contraction/attention.hpp"

namespace ingot::cpu {
namespace {

constexpr std::int64_t fewest_packed_queries = 4;
constexpr std::int64_t tiles_in_block = 6;
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

using Operand = ops::Attention::Operand;
using enum Operand;

class AttentionSchedule {
 public:
  AttentionSchedule(const loops::Group& group, const Target& target)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        target_(target),
        node_(*group.anchors().front()),
        op_(*node_.as<ops::Attention>()),
        shape_(node_.result()->shape()),
        dtype_(arithmetic_dtype(node_.result()->dtype())),
        lanes_(target.lanes(dtype_)),
        queries_(shape_[shape_.size() - 2]),
        keys_(node_.operand(key)->shape()[shape_.size() - 2]),
        depth_(node_.operand(key)->shape().back()),
        width_(choose_panel_width(target, dtype_, queries_, shape_.back())),
        tiles_(queries_, tallest_tile(target, width_ / lanes_, TileStep(target, dtype_))),
        blocks_(tiles_.count(), tiles_in_block),
        score_stride_(round_up(keys_, width_) + cache_line_bytes / size_of(dtype_)),
        scores_(elements_.scratch(dtype_, blocks_.length() * tiles_.tallest() * score_stride_)) {}

  loops::Kernel build() && {
    const Shape heads = part(shape_, 0, shape_.size() - 2);
    const Dim shares = count_shares(product(heads), blocks_.pieces());
    code_.parallel(joined(heads, {shares}), [&](const Index& task) {
      head_ = part(task, 0, heads.size());
      code_.branch(
          code_.all_nonnegative({queries_ - fewest_packed_queries}),
          [&] { attend_in_blocks(shares, task.back()); },
          [&] {
            const LoopRange own = share_of(code_, queries_, shares, task.back());
            code_.loop(own.count,
                       [&](const Dim& i) { attend_alone(as_symbol(code_, own.first + i, queries_ - 1)); });
          });
    });
    return std::move(elements_).finish();
  }

 private:
  using Matrix = std::function<Val(const Dim& row, const Dim& column)>;

  Val at(Operand operand, const Dim& row, const Dim& column) {
    const graph::Value* tensor = node_.operand(operand);
    return elements_.at(tensor, broadcast_index(joined(head_, {row, column}), tensor->shape()));
  }

  /// Returns at most `most` rows of the query or the key, for a loop that reads them down a column or many
  /// times. Narrow floats widen quickly only as contiguous vectors, so they are first copied to scratch
  /// memory.
  Matrix wide_rows(Operand operand, const LoopRange& rows, const Dim& most) {
    if (node_.operand(operand)->dtype() == dtype_)
      return [this, operand](const Dim& row, const Dim& step) { return at(operand, row, step); };
    const Val memory = elements_.scratch(dtype_, most * depth_);
    code_.loop(rows.count, [&](const Dim& i) {
      code_.vector_loop(depth_, lanes_, [&](const Dim& step) {
        code_.store(memory, i * depth_ + step, at(operand, rows.first + i, step));
      });
    });
    return [this, memory, rows](const Dim& row, const Dim& step) {
      return code_.load(memory, (row - rows.first) * depth_ + step);
    };
  }

  void store_result(const Dim& row, const Dim& column, Val result) {
    elements_.pin(node_.result(), result);
    elements_.store(joined(head_, {row, column}));
  }

  /// Returns how many keys are visible to the queries before `end`.
  Dim keys_visible_before(const Dim& end) {
    return op_.causal
               ? as_symbol(code_, clamp(op_.last_visible_key(end - 1, queries_, keys_) + 1, 0, keys_), keys_)
               : keys_;
  }

  /// Turns a query's row of Q Kᵀ into unnormalized softmax weights, in place. Returns the normalizer that
  /// makes them sum to 1.
  Val softmax_row(const Dim& row, Val scores) {
    const Dim seen = keys_visible_before(row + 1);
    const int lanes = 2 * lanes_;
    // The maximum ignores a NaN, which still reaches the sum.
    const auto larger = [](Val a, Val b) { return select(a < b, b, a); };
    const kernel::Variable largest = code_.variable(minus_infinity, {dtype_, lanes});
    code_.vector_loop(seen, lanes, [&](const Dim& column) {
      const Val score =
          op_.score(at(keep, row, column), code_.load(scores, column), [&] { return at(bias, row, column); });
      code_.store(scores, column, score);
      largest.set(code_.in_active_lanes(larger(largest.get(), score), largest.get()));
    });
    const Val top = fold_lanes(largest.get(), larger);
    const Val shift = select(top == minus_infinity, 0, top);

    const kernel::Variable sums = code_.variable(0, {dtype_, lanes});
    const kernel::Summation total(code_, {sums}, ceil_divide(keys_, lanes), kernel::reduction_blocks);
    total.vector_loop(seen, lanes, [&](const Dim& column) {
      const Val weight = kernel::exp(code_.load(scores, column) - shift);
      code_.store(scores, column, weight);
      sums.set(sums.get() + code_.in_active_lanes(weight, 0));
    });
    return op_.normalizer(fold_lanes(total.result(), std::plus()), code_.all_nonnegative({-keys_}));
  }

  /// Computes attention for one query, without packing.
  void attend_alone(const Dim& row) {
    const Dim seen = keys_visible_before(row + 1);
    const Matrix queries = wide_rows(query, {row, 1}, 1);
    code_.loop(seen, [&](const Dim& column) {
      const kernel::Variable sums = code_.variable(0, {dtype_, 2 * lanes_});
      code_.vector_loop(depth_, 2 * lanes_, [&](const Dim& step) {
        const Val before = sums.get();
        sums.set(
            code_.in_active_lanes(multiply_add(queries(row, step), at(key, column, step), before), before));
      });
      code_.store(scores_, column, fold_lanes(sums.get(), std::plus()));
    });
    const Val factor = softmax_row(row, scores_);

    const auto widest =
        static_cast<std::uint64_t>(std::clamp<std::int64_t>(estimate(shape_.back()), 1, 8 * lanes_));
    const int lanes = static_cast<int>(std::bit_floor(widest));
    code_.vector_loop(shape_.back(), lanes, [&](const Dim& column) {
      const kernel::Variable sums = code_.variable(0, {dtype_, lanes});
      const kernel::Summation total(code_, {sums}, keys_, kernel::product_blocks);
      total.loop(seen, [&](const Dim& step) {
        sums.set(multiply_add(code_.load(scores_, step), at(value, step, column), sums.get()));
      });
      store_result(row, column, op_.normalized(total.result(), factor));
    });
  }

  /// Visits the panels of `columns`, with the first column of each and how many it has.
  void for_each_panel(const Dim& columns, FunctionRef<void(const LoopRange&)> body) {
    code_.loop(ceil_divide(columns, width_), [&](const Dim& panel) {
      const Dim first = panel * width_;
      body({first, columns % width_ == 0 ? width_ : as_symbol(code_, min(columns - first, width_), width_)});
    });
  }

  /// Packs a matrix into scratch memory as [panels, steps, width], with zeros past the last column.
  /// `fetch` returns the matrix, which must be valid for the columns of the given panel.
  Val pack(const Dim& steps, const Dim& columns, FunctionRef<Matrix(const LoopRange&)> fetch) {
    const Val memory = elements_.scratch(dtype_, steps * round_up(columns, width_));
    for_each_panel(columns, [&](const LoopRange& panel) {
      const Val start = code_.address(memory, panel.first * steps);
      code_.when(code_.all_nonnegative({width_ - 1 - panel.count}), [&] {
        code_.vector_loop(steps * width_, lanes_, [&](const Dim& i) { code_.store(start, i, 0); });
      });
      const Matrix element = fetch(panel);
      code_.loop(steps, [&](const Dim& step) {
        code_.vector_loop(panel.count, lanes_, [&](const Dim& column) {
          code_.store(start, step * width_ + column, element(step, panel.first + column));
        });
      });
    });
    return memory;
  }

  /// Multiplies one tile's rows of `left` by a panel, and passes the sums and their first row to `take`.
  void multiply(const Dim& tile, const Dim& steps, const Matrix& left, Val panel,
                FunctionRef<void(const RegisterTile&, const Dim&)> take) {
    tiles_.dispatch(code_, tile, [&](const Dim& first_row, int height) {
      const RegisterTile sums(code_, target_, TileStep(target_, dtype_), height, width_);
      sums.add(
          steps, [&](int row, const Dim& step) { return left(first_row + row, step); },
          [&](const Dim& step, const Dim& column) { return code_.load(panel, step * width_ + column); });
      take(sums, first_row);
    });
  }

  void attend_in_blocks(const Dim& shares, const Dim& share) {
    const Val keys = pack(depth_, keys_, [&](const LoopRange& panel) -> Matrix {
      return [rows = wide_rows(key, panel, width_)](const Dim& step, const Dim& column) {
        return rows(column, step);
      };
    });
    const Val values = pack(keys_, shape_.back(), [&](const LoopRange&) -> Matrix {
      return [this](const Dim& step, const Dim& column) { return at(value, step, column); };
    });
    // Blocks are dealt to the shares round-robin, since later blocks are more work under a causal mask.
    code_.loop(ceil_divide(blocks_.pieces() - share, shares), [&](const Dim& iteration) {
      attend_block(blocks_[as_symbol(code_, iteration * shares + share, blocks_.pieces() - 1)], keys, values);
    });
  }

  void attend_block(const LoopRange& tiles, Val keys, Val values) {
    const LoopRange rows = tiles_.rows_of(tiles);
    const Dim seen = keys_visible_before(rows.end());
    const auto scores_of = [&](const Dim& row) {
      return code_.address(scores_, (row - rows.first) * score_stride_);
    };

    const Matrix queries = wide_rows(query, rows, blocks_.length() * tiles_.tallest());
    for_each_panel(seen, [&](const LoopRange& panel) {
      code_.loop(tiles.count, [&](const Dim& tile) {
        multiply(tiles.first + tile, depth_, queries, code_.address(keys, panel.first * depth_),
                 [&](const RegisterTile& sums, const Dim& row) {
                   sums.store(code_.address(scores_of(row), panel.first), score_stride_);
                 });
      });
    });

    const Val normalizers = elements_.scratch(dtype_, blocks_.length() * tiles_.tallest());
    code_.loop(rows.count, [&](const Dim& i) {
      const Dim row = as_symbol(code_, rows.first + i, queries_ - 1);
      code_.store(normalizers, i, softmax_row(row, scores_of(row)));
      const Dim own = keys_visible_before(row + 1);
      code_.loop(seen - own, [&](const Dim& unseen) { code_.store(scores_of(row), own + unseen, 0); });
    });

    const Val strip = elements_.scratch(dtype_, tiles_.tallest() * width_);
    const LoopSplit key_blocks(seen, kernel::product_blocks.block);
    for_each_panel(shape_.back(), [&](const LoopRange& panel) {
      code_.loop(tiles.count, [&](const Dim& tile) {
        // Each block of keys is summed from zero, so that a long context does not swamp its last terms.
        code_.loop(key_blocks.pieces(), [&](const Dim& number) {
          const LoopRange block = key_blocks[number];
          multiply(
              tiles.first + tile, block.count,
              [&](const Dim& row, const Dim& step) { return code_.load(scores_of(row), block.first + step); },
              code_.address(values, panel.first * keys_ + block.first * width_),
              [&](const RegisterTile& sums, const Dim&) {
                code_.when(code_.all_nonnegative({number - 1}), [&] {
                  sums.for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
                    sum.set(sum.get() + code_.load(strip, row * width_ + column));
                  });
                });
                sums.store(strip, width_);
              });
        });
        const LoopRange own = tiles_[tiles.first + tile];
        code_.loop(own.count, [&](const Dim& i) {
          const Dim row = as_symbol(code_, own.first + i, queries_ - 1);
          const Val factor = code_.load(normalizers, row - rows.first);
          code_.vector_loop(panel.count, lanes_, [&](const Dim& column) {
            store_result(row, panel.first + column,
                         op_.normalized(code_.load(strip, i * width_ + column), factor));
          });
        });
      });
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  const graph::Node& node_;
  const ops::Attention& op_;
  const Shape& shape_;
  DType dtype_;
  int lanes_;
  Dim queries_;
  Dim keys_;
  Dim depth_;
  std::int64_t width_;
  RowTiles tiles_;
  LoopSplit blocks_;
  Dim score_stride_;
  Val scores_;
  /// The batch axes of the task.
  Index head_;
};

}  // namespace

std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target) {
  if (group.anchors().front()->as<ops::Attention>() == nullptr) return std::nullopt;
  return AttentionSchedule(group, target).build();
}

}  // namespace ingot::cpu
