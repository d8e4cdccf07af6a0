// FlashAttention: attention as one kernel. Softmax is computed online, so the scores never reach global
// memory. Each row's weights are relative to its running maximum score, and its sums are rescaled when that
// grows.
//
//   in parallel, one thread block for each head and tile of queries Q
//     for each tile of keys K and values V that the causal mask does not hide entirely
//       S = mask(scale * Q K^T)
//       m' = max(m, rowmax(S));  P = exp(S - m')          a few threads share each row
//       total = total * exp(m - m') + rowsum(P)
//       O = O * exp(m - m') + P V;  m = m'
//     run the epilogue on O / total
//
// For example, with tiles of 64, a head of 256 queries and keys takes four thread blocks, and each makes four
// iterations if there is no causal mask.
#include <bit>
#include <limits>

#include "backend/gpu/schedules.hpp"
#include "backend/gpu/tile_sums.hpp"
#include "backend/loops/cost_terms.hpp"
#include "ir/kernel/math.hpp"
#include "ir/ops/contraction/attention.hpp"

namespace ingot::gpu {
namespace {

using enum ops::Attention::Operand;

constexpr std::int64_t threads = 128;
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

struct AttentionPlan {
  Cores cores;
  /// The tilings of the scores, [queries, keys], and of the output, [queries, width].
  Tiling scoring;
  Tiling summing;
  /// The head size of the queries and keys, padded to a multiple of `Cores::steps`.
  std::int64_t depth;

  /// The matrices in shared memory, in address order. `factors` holds the scale of each row's sums, and
  /// `weights` holds P. The finished sums reuse the memory from `keys` on.
  enum Matrix : std::uint8_t { factors, queries, keys, values, scores, weights, end };

  TileShape tile_shape(Matrix matrix) const {
    const std::int64_t rows = scoring.rows;
    const std::int64_t columns = scoring.columns;
    return std::array<TileShape, end>{{{cores.sums, 1, rows},
                                       {cores.operands, rows, depth},
                                       cores.are_tensor ? TileShape{cores.operands, columns, depth}
                                                        : TileShape{cores.operands, depth, columns},
                                       {cores.operands, columns, summing.columns},
                                       {cores.sums, rows, columns},
                                       {cores.operands, rows, columns}}}[matrix];
  }
  TileShape sums() const { return {cores.sums, summing.rows, summing.columns}; }

  std::int64_t first_byte(Matrix matrix) const {
    std::int64_t bytes = 0;
    for (int earlier = 0; earlier < matrix; ++earlier)
      bytes += tile_shape(static_cast<Matrix>(earlier)).bytes();
    return bytes;
  }
  std::int64_t shared_bytes() const { return std::max(first_byte(end), first_byte(keys) + sums().bytes()); }
  std::string name() const { return fmt::format("{} queries, {} keys", scoring.rows, scoring.columns); }
};

/// Returns the plans that fit in shared memory.
std::vector<AttentionPlan> possible_plans(const graph::Node& node, const Target& target) {
  constexpr std::int64_t widest_head = 256;
  const auto depth = node.operand(key)->shape().back().constant();
  const auto width = node.result()->shape().back().constant();
  if (!depth || !width || std::max(*depth, *width) > widest_head) return {};

  const Cores cores(target, node.result()->dtype());
  const std::int64_t available_bytes =
      target.shared_bytes() - ThreadBlock::all_reduce_bytes(threads, cores.sums);
  std::vector<AttentionPlan> plans;
  for (const std::int64_t queries : {64, 32, 16}) {
    // A narrow head is padded so that each warp or thread gets enough columns.
    const std::int64_t least = cores.are_tensor ? 8 * threads / queries : 16;
    const auto columns = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(*width, least)));
    const auto summing = Tiling::of(cores, threads, queries, columns);
    for (const std::int64_t keys : {64, 32, 16}) {
      const auto scoring = Tiling::of(cores, threads, queries, keys);
      if (!scoring || !summing) continue;
      const AttentionPlan plan{cores, *scoring, *summing, round_up(*depth, cores.steps()).value()};
      if (plan.shared_bytes() <= available_bytes) plans.push_back(plan);
    }
  }
  return plans;
}

/// Estimates the relative cost of a score. A taller tile fetches each key fewer times, but once it leaves too
/// few thread blocks to occupy a device, the time is that of one block. A wider tile saves only barriers.
double relative_cost(const AttentionPlan& plan, const loops::Features& sizes) {
  constexpr double enough_blocks = 256;
  const double rows = loops::real(plan.scoring.rows);
  const bool occupies_device = plan.scoring.rows <= sizes.rows &&
                               loops::real(sizes.batch) * loops::real(sizes.rows) / rows >= enough_blocks;
  return (occupies_device ? 1 / rows : rows) + (0.25 / loops::real(plan.scoring.columns));
}

AttentionPlan choose_plan(const graph::Node& node, const Target& target) {
  using loops::typical;
  const Shape& shape = node.result()->shape();
  const Shape& keys = node.operand(key)->shape();
  const loops::Features features{typical(product(part(shape, 0, shape.size() - 2))), typical(shape.end()[-2]),
                                 typical(keys.end()[-2]), typical(keys.back()), node.operand(key)->dtype()};
  loops::RankedPlans<AttentionPlan> plans;
  for (const AttentionPlan& plan : possible_plans(node, target))
    plans.emplace(relative_cost(plan, features), plan);
  return loops::choose(target.chooser, {loops::Topic::tiles, node, features}, plans);
}

class AttentionSchedule {
 public:
  AttentionSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        op_(*node_.as<ops::Attention>()),
        plan_(choose_plan(node_, target)),
        thread_block_(elements_, target, threads, plan_.shared_bytes()),
        queries_(rows_of(query)),
        keys_(rows_of(key)),
        threads_per_row_(threads / plan_.scoring.rows),
        row_(thread_block_.thread() / threads_per_row_) {}

  loops::Kernel build() && {
    const Shape& shape = node_.result()->shape();
    const Shape heads = part(shape, 0, shape.size() - 2);
    code_.parallel(joined(heads, {ceil_divide(queries_, plan_.scoring.rows)}), [&](const Index& task) {
      head_ = part(task, 0, heads.size());
      first_query_ = task.back() * plan_.scoring.rows;
      attend();
    });
    return std::move(elements_).finish();
  }

 private:
  /// The online softmax state of this thread's row. `total` covers only the keys that this thread handles.
  struct Softmax {
    kernel::Variable largest;
    kernel::Variable total;
  };

  Dim rows_of(ops::Attention::Operand operand) const { return node_.operand(operand)->shape().end()[-2]; }
  SharedMatrix matrix(AttentionPlan::Matrix which) const {
    return thread_block_.matrix(plan_.tile_shape(which), plan_.first_byte(which));
  }
  /// Returns the tile of keys, viewed as [keys, depth].
  SharedMatrix keys() const {
    return plan_.cores.are_tensor ? matrix(AttentionPlan::keys) : matrix(AttentionPlan::keys).transposed();
  }

  Index index_in(ops::Attention::Operand operand, const Dim& row, const Dim& column) const {
    return broadcast_index(joined(head_, {row, column}), node_.operand(operand)->shape());
  }

  void fetch(const SharedMatrix& tile, ops::Attention::Operand operand, const Dim& first_row) {
    const graph::Value* tensor = node_.operand(operand);
    thread_block_.fetch(tile, {{rows_of(operand)}, {tensor->shape().back()}, first_row, 0},
                        [&](const TilePosition& position) {
                          return FetchSource{tensor,
                                             index_in(operand, position.rows[0], position.columns[0])};
                        });
  }

  void attend() {
    const auto [rows, columns] = std::pair(plan_.scoring.rows, plan_.scoring.columns);
    const Softmax softmax{code_.variable(code_.real(plan_.cores.sums, minus_infinity)),
                          code_.variable(code_.real(plan_.cores.sums, 0))};
    const TileSums sums(thread_block_, plan_.cores, plan_.summing);
    fetch(matrix(AttentionPlan::queries), query, first_query_);
    thread_block_.commit_group();

    const Dim last_visible = op_.last_visible_key(first_query_ + rows - 1, queries_, keys_);
    const Dim visible_keys = op_.causal ? clamp(last_visible + 1, 0, keys_) : keys_;
    code_.loop(ceil_divide(visible_keys, columns), [&](const Dim& key_tile) {
      code_.barrier();
      fetch(keys(), key, key_tile * columns);
      fetch(matrix(AttentionPlan::values), value, key_tile * columns);
      thread_block_.commit_group();
      thread_block_.wait_group();
      const TileSums scores(thread_block_, plan_.cores, plan_.scoring);
      scores.add_product(matrix(AttentionPlan::queries), keys().transposed());
      scores.store(matrix(AttentionPlan::scores));
      code_.barrier();
      update_softmax(softmax, key_tile * columns);
      code_.barrier();
      sums.scale_rows([&](const Dim& row) { return matrix(AttentionPlan::factors).at(0, row); });
      // Each tile of keys is summed from zero, so that a long context does not swamp its last terms.
      const TileSums tile_sums(thread_block_, plan_.cores, plan_.summing);
      tile_sums.add_product(matrix(AttentionPlan::weights), matrix(AttentionPlan::values));
      sums.add(tile_sums);
    });
    // If there were no keys, the fetch of the queries is still in flight.
    thread_block_.wait_group();
    finish(sums, thread_block_.all_reduce(softmax.total.get(), std::plus(), threads_per_row_));
  }

  /// Returns a scaled and masked score of this thread's row. Indices into the masks are clamped to their
  /// bounds.
  Val score(const Dim& column, const Dim& first_key) {
    const Dim own_query = first_query_ + row_;
    const Dim own_key = first_key + column;
    const auto mask = [&](ops::Attention::Operand operand) {
      return elements_.at(node_.operand(operand),
                          index_in(operand, min(own_query, queries_ - 1), min(own_key, keys_ - 1)));
    };
    const Val masked =
        op_.score(mask(keep), matrix(AttentionPlan::scores).at(row_, column), [&] { return mask(bias); });
    const Dim last_visible = op_.last_visible_key(own_query, queries_, keys_);
    return select(code_.all_nonnegative({keys_ - 1 - own_key, last_visible - own_key}), masked,
                  minus_infinity);
  }

  /// Publishes the factor by which this row's sums are scaled. The row's first thread writes it.
  void set_factor(Val factor) {
    code_.when(code_.value(thread_block_.thread() % threads_per_row_) == 0,
               [&] { matrix(AttentionPlan::factors).set(0, row_, factor); });
  }

  /// Performs one step of online softmax, which turns a tile of scores into weights. The masked scores are
  /// written back to shared memory between the two passes, so that the masking code is emitted only once.
  void update_softmax(const Softmax& softmax, const Dim& first_key) {
    const auto for_own_columns = [&](FunctionRef<void(const Dim&)> visit) {
      code_.loop(plan_.scoring.columns / threads_per_row_, [&](const Dim& i) {
        visit(i * threads_per_row_ + thread_block_.thread() % threads_per_row_);
      });
    };
    // The maximum ignores a NaN, which still propagates through the total.
    const auto larger = [](Val a, Val b) { return select(a < b, b, a); };
    const SharedMatrix scores = matrix(AttentionPlan::scores);
    const Val before = softmax.largest.get();
    for_own_columns([&](const Dim& column) {
      const Val masked_score = score(column, first_key);
      scores.set(row_, column, masked_score);
      softmax.largest.set(larger(softmax.largest.get(), masked_score));
    });
    const Val largest = thread_block_.all_reduce(softmax.largest.get(), larger, threads_per_row_);
    softmax.largest.set(largest);

    const Val shift = select(largest == minus_infinity, 0, largest);
    const Val correction = kernel::exp(before - shift);
    set_factor(correction);
    const kernel::Variable added = code_.variable(code_.real(plan_.cores.sums, 0));
    for_own_columns([&](const Dim& column) {
      const Val weight = kernel::exp(scores.at(row_, column) - shift);
      matrix(AttentionPlan::weights).set(row_, column, weight);
      added.set(added.get() + weight);
    });
    softmax.total.set(multiply_add(softmax.total.get(), correction, added.get()));
  }

  /// Normalizes the sums by the softmax total of their row, runs the epilogue, and stores the tile.
  void finish(const TileSums& sums, Val total) {
    const SharedMatrix results = thread_block_.matrix(plan_.sums(), plan_.first_byte(AttentionPlan::keys));
    set_factor(op_.normalizer(total, code_.all_nonnegative({-keys_})));
    sums.store(results);
    code_.barrier();
    const TileShape tile{elements_.group().result()->dtype(), results.rows, results.columns};
    thread_block_.for_each_vector(
        tile, {{queries_}, {node_.result()->shape().back()}, first_query_, 0},
        [&](const TilePosition& position) {
          elements_.pin(node_.result(), op_.normalized(results.at(position.row, position.column),
                                                       matrix(AttentionPlan::factors).at(0, position.row)));
          elements_.store(joined(head_, {position.rows[0], position.columns[0]}));
        });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  const ops::Attention& op_;
  AttentionPlan plan_;
  ThreadBlock thread_block_;
  Dim queries_;
  Dim keys_;
  /// The number of threads that share a row of scores, and this thread's row.
  std::int64_t threads_per_row_;
  Dim row_;
  // The coordinates of the current task.
  Index head_;
  Dim first_query_;
};

}  // namespace

bool keeps_whole(const graph::Node& composite, const Target& target) {
  return composite.as<ops::Attention>() != nullptr && !possible_plans(composite, target).empty() &&
         std::ranges::none_of(composite.operand_types(),
                              [](const TensorType& type) { return type.elements() == 0; });
}

std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target) {
  if (group.anchors().front()->as<ops::Attention>() == nullptr) return std::nullopt;
  return AttentionSchedule(group, target).build();
}

}  // namespace ingot::gpu
