// Attention as one kernel, whose scores never leave shared memory. Each row's weights are relative to its
// largest score so far, and what it has summed shrinks whenever that grows.
//
//   in parallel, for each head and block of queries
//     for each block of the keys that any of them sees
//       multiply the queries by the keys
//       turn the scores into weights, with a few threads for each row
//       scale the sums, and add the product of the weights and the values
//     divide by each row's total weight, and run the epilogue
#include <bit>
#include <limits>

#include "backend/gpu/schedules.hpp"
#include "backend/gpu/tile_sums.hpp"
#include "ir/kernel/math.hpp"
#include "ir/ops/contraction/attention.hpp"

namespace ingot::gpu {
namespace {

using enum ops::Attention::Operand;

constexpr std::int64_t threads = 128;
constexpr double barred = -std::numeric_limits<double>::infinity();

struct Plan {
  Cores cores;
  /// [queries, keys] and [queries, width].
  Tiling scoring;
  Tiling summing;
  std::int64_t depth;

  /// In the order in which they lie in shared memory. At the end the sums take the place of the keys and the
  /// rest.
  enum Matrix : std::uint8_t { factors, queries, keys, values, scores, weights, end };

  Block block(Matrix matrix) const {
    const std::int64_t rows = scoring.rows;
    const std::int64_t columns = scoring.columns;
    return std::array<Block, end>{
        {{cores.sums, 1, rows},
         {cores.operands, rows, depth},
         cores.are_tensor ? Block{cores.operands, columns, depth} : Block{cores.operands, depth, columns},
         {cores.operands, columns, summing.columns},
         {cores.sums, rows, columns},
         {cores.operands, rows, columns}}}[matrix];
  }
  Block sums() const { return {cores.sums, summing.rows, summing.columns}; }

  std::int64_t first_byte(Matrix matrix) const {
    std::int64_t bytes = 0;
    for (int earlier = 0; earlier < matrix; ++earlier) bytes += block(static_cast<Matrix>(earlier)).bytes();
    return bytes;
  }
  std::int64_t shared_bytes() const { return std::max(first_byte(end), first_byte(keys) + sums().bytes()); }
};

/// Those that fit in shared memory, the largest blocks first.
std::vector<Plan> possible_plans(const graph::Node& node, const Target& target) {
  constexpr std::int64_t widest_head = 256;
  const auto depth = node.operand(key)->shape().back().constant();
  const auto width = node.result()->shape().back().constant();
  if (!depth || !width || std::max(*depth, *width) > widest_head) return {};

  const Cores cores(target, node.result()->dtype());
  const std::int64_t room = target.shared_bytes() - ThreadBlock::bytes_to_combine(threads, cores.sums);
  std::vector<Plan> plans;
  for (const std::int64_t queries : {64, 32, 16}) {
    // A narrow head is padded until each unit has enough of it.
    const std::int64_t least = cores.are_tensor ? 8 * threads / queries : 16;
    const auto columns = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(*width, least)));
    const auto summing = Tiling::of(cores, threads, queries, columns);
    for (const std::int64_t keys : {64, 32, 16}) {
      const auto scoring = Tiling::of(cores, threads, queries, keys);
      if (!scoring || !summing) continue;
      const Plan plan{cores, *scoring, *summing, round_up(*depth, cores.steps()).value()};
      if (plan.shared_bytes() <= room) plans.push_back(plan);
    }
  }
  return plans;
}

/// The most queries that still leave enough teams to occupy a device.
Plan choose_plan(const graph::Node& node, const Target& target) {
  constexpr std::int64_t enough_teams = 256;
  const std::vector<Plan> plans = possible_plans(node, target);
  if (target.advisor) return plans.at(target.advisor(plans.size()));
  const Shape& shape = node.result()->shape();
  const std::int64_t queries = estimate(shape[shape.size() - 2]);
  const std::int64_t all_queries = estimate(product(part(shape, 0, shape.size() - 1)));
  return *std::ranges::find_if(plans, [&](const Plan& plan) {
    const std::int64_t rows = plan.scoring.rows;
    return rows == plans.back().scoring.rows || (rows <= queries && all_queries / rows >= enough_teams);
  });
}

class AttentionSchedule {
 public:
  AttentionSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        op_(*node_.as<ops::Attention>()),
        plan_(choose_plan(node_, target)),
        team_(elements_, target, threads, plan_.shared_bytes()),
        queries_(rows_of(query)),
        keys_(rows_of(key)),
        in_row_(threads / plan_.scoring.rows),
        row_(team_.thread() / in_row_) {}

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
  /// Of this thread's row. The total is of its own keys alone.
  struct Softmax {
    kernel::Variable largest;
    kernel::Variable total;
  };

  Dim rows_of(ops::Attention::Operand operand) const { return node_.operand(operand)->shape().end()[-2]; }
  SharedMatrix matrix(Plan::Matrix which) const {
    return team_.matrix(plan_.block(which), plan_.first_byte(which));
  }
  /// [keys, depth]
  SharedMatrix keys() const {
    return plan_.cores.are_tensor ? matrix(Plan::keys) : matrix(Plan::keys).transposed();
  }

  Index index_in(ops::Attention::Operand operand, const Dim& row, const Dim& column) const {
    return broadcast_index(joined(head_, {row, column}), node_.operand(operand)->shape());
  }

  void fetch(const SharedMatrix& tile, ops::Attention::Operand operand, const Dim& first_row) {
    const graph::Value* tensor = node_.operand(operand);
    team_.fetch(tile, {{rows_of(operand)}, {tensor->shape().back()}, first_row, 0}, [&](const Spot& spot) {
      return Source{tensor, index_in(operand, spot.rows[0], spot.columns[0])};
    });
  }

  void attend() {
    const auto [rows, columns] = std::pair(plan_.scoring.rows, plan_.scoring.columns);
    const Softmax softmax{code_.variable(code_.real(plan_.cores.sums, barred)),
                          code_.variable(code_.real(plan_.cores.sums, 0))};
    const TileSums sums(team_, plan_.cores, plan_.summing);
    fetch(matrix(Plan::queries), query, first_query_);
    team_.end_batch();

    const Dim seen = op_.causal ? clamp(first_query_ + rows + keys_ - queries_, 0, keys_) : keys_;
    code_.loop(ceil_divide(seen, columns), [&](const Dim& block) {
      code_.barrier();
      fetch(keys(), key, block * columns);
      fetch(matrix(Plan::values), value, block * columns);
      team_.end_batch();
      team_.await();
      const TileSums scores(team_, plan_.cores, plan_.scoring);
      scores.add_product(matrix(Plan::queries), keys().transposed());
      scores.store(matrix(Plan::scores));
      code_.barrier();
      weigh(softmax, block * columns);
      code_.barrier();
      sums.scale_rows([&](const Dim& row) { return matrix(Plan::factors).at(0, row); });
      // Each block is summed from zero, so that a long context does not swamp its last terms.
      const TileSums own(team_, plan_.cores, plan_.summing);
      own.add_product(matrix(Plan::weights), matrix(Plan::values));
      sums.add(own);
    });
    // The queries are still on their way if there was no key.
    team_.await();
    finish(sums, team_.combine(softmax.total.get(), std::plus(), in_row_));
  }

  /// The masks are read at the nearest place that they have.
  Val score(const Dim& column, const Dim& first_key) {
    const Dim own_query = first_query_ + row_;
    const Dim own_key = first_key + column;
    const auto mask = [&](ops::Attention::Operand operand) {
      return elements_.at(node_.operand(operand),
                          index_in(operand, min(own_query, queries_ - 1), min(own_key, keys_ - 1)));
    };
    const Val masked =
        select(mask(keep), matrix(Plan::scores).at(row_, column) * op_.scale, op_.fill) + mask(bias);
    const Dim last_seen = op_.causal ? own_query + keys_ - queries_ : keys_ - 1;
    return select(code_.all_nonnegative({keys_ - 1 - own_key, last_seen - own_key}), masked, barred);
  }

  void set_factor(Val factor) {
    code_.when(code_.value(team_.thread() % in_row_) == 0,
               [&] { matrix(Plan::factors).set(0, row_, factor); });
  }

  /// The scores pass through shared memory twice, so that a loop holds the code for them once.
  void weigh(const Softmax& softmax, const Dim& first_key) {
    const auto for_own_columns = [&](FunctionRef<void(const Dim&)> visit) {
      code_.loop(plan_.scoring.columns / in_row_,
                 [&](const Dim& i) { visit(i * in_row_ + team_.thread() % in_row_); });
    };
    // A NaN is passed over here, and reaches the total.
    const auto larger = [](Val a, Val b) { return select(a < b, b, a); };
    const SharedMatrix scores = matrix(Plan::scores);
    const Val before = softmax.largest.get();
    for_own_columns([&](const Dim& column) {
      const Val own = score(column, first_key);
      scores.set(row_, column, own);
      softmax.largest.set(larger(softmax.largest.get(), own));
    });
    const Val largest = team_.combine(softmax.largest.get(), larger, in_row_);
    softmax.largest.set(largest);

    const Val shift = select(largest == barred, 0, largest);
    const Val shrinking = kernel::exp(before - shift);
    set_factor(shrinking);
    const kernel::Variable added = code_.variable(code_.real(plan_.cores.sums, 0));
    for_own_columns([&](const Dim& column) {
      const Val weight = kernel::exp(scores.at(row_, column) - shift);
      matrix(Plan::weights).set(row_, column, weight);
      added.set(added.get() + weight);
    });
    softmax.total.set(multiply_add(softmax.total.get(), shrinking, added.get()));
  }

  void finish(const TileSums& sums, Val total) {
    const SharedMatrix results = team_.matrix(plan_.sums(), plan_.first_byte(Plan::keys));
    set_factor(op_.normalizer(total, code_.all_nonnegative({-keys_})));
    sums.store(results);
    code_.barrier();
    const Block tile{elements_.group().result()->dtype(), results.rows, results.columns};
    team_.for_each_vector(
        tile, {{queries_}, {node_.result()->shape().back()}, first_query_, 0}, [&](const Spot& spot) {
          elements_.pin(node_.result(), op_.normalized(results.at(spot.row, spot.column),
                                                       matrix(Plan::factors).at(0, spot.row)));
          elements_.store(joined(head_, {spot.rows[0], spot.columns[0]}));
        });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  const ops::Attention& op_;
  Plan plan_;
  ThreadBlock team_;
  Dim queries_;
  Dim keys_;
  /// The threads that weigh a row of the block together, and this one's row.
  std::int64_t in_row_;
  Dim row_;
  // The task.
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
