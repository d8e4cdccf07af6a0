// Schedules the maps and plain reductions that a vector along the last axis serves badly. It first splits the
// axes that addresses divide (loop_space.hpp), and then picks the cheapest of these loop nests:
//
//   - Loop partitioning: the inner loop is cut where a condition changes, so that no piece tests it. A padded
//     row becomes three plain loops.
//   - Unroll-and-jam: short last axes, or short reduced rows, are unrolled, and vectors run along the
//     axes before them. The builder turns the strided accesses into shuffles. For RGB pixels:
//
//       vector for p:  r, g, b = deinterleave(x[3 * p ...]);  y[3 * p ...] = interleave(f(r), f(g), f(b))
//
//   - Blocked transposition (transposition.hpp), if the result and an operand run along different axes.
#include "backend/cpu/movement/probing.hpp"
#include "backend/cpu/movement/stream_prefetching.hpp"
#include "backend/cpu/movement/transposition.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/loops/cost_terms.hpp"
#include "backend/loops/schedules.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::cpu {
namespace {

using loops::Elements, loops::LoopNest;

/// The limit on unrolled elements. The shuffles for each vector grow with their number.
constexpr std::int64_t most_unrolled = 8;

bool can_unroll(const Shape& shape) {
  return product(shape).constant().value_or(most_unrolled + 1) <= most_unrolled;
}

std::vector<Index> all_indices(const Shape& shape) {
  return mapped(count_from(0, product(shape).value()), [&](std::int64_t i) { return unflatten(i, shape); });
}

class MovementSchedule {
 public:
  MovementSchedule(const loops::Group& group, int width)
      : group_(group),
        width_(width),
        anchor_(group.anchors().empty() ? nullptr : group.anchors().front()),
        reduces_rows_(anchor_ != nullptr && ops::reduces_rows(*anchor_)),
        domain_(anchor_ != nullptr ? anchor_->as<ops::Reduce>()->domain(anchor_->operand_types()) : Shape()) {
  }

  std::optional<loops::Kernel> build(const Target& target) const {
    const LoopSpace whole((reduces_rows_ ? anchor_->result() : group_.root())->shape());
    if (whole.extents().empty() || (reduces_rows_ && !can_unroll(domain_))) return std::nullopt;
    LoopSpace space = whole;
    LoopSpace::Accesses accesses = trace_element(space);
    while (space.split_divided_axis(accesses)) accesses = trace_element(space);
    const bool keeps_last_axis = space.extents().back() == whole.extents().back();
    if (!reduces_rows_ && keeps_last_axis && is_streaming(space, accesses)) return std::nullopt;

    Plan plan = cheapest_plan(space, accesses);
    if (reduces_rows_) return plan.cost < cost_of_separate_rows() ? std::optional(build(plan)) : std::nullopt;
    bool is_generic =
        space.extents() == whole.extents() && plan.unrolled.empty() && plan.nest.segments.size() == 1;
    if (!plan.is_streaming) {
      // The first access is a load, and the last is the store. Loops may follow the order of either.
      const std::vector<Dim>& offsets = accesses.trace.offsets;
      const LoopSpace as_loaded = space.in_order_of(offsets.front(), accesses.point);
      if (const Plan other = cheapest_plan(as_loaded, trace_element(as_loaded));
          anchor_ == nullptr && !other.unrolled.empty() && other.cost < plan.cost) {
        plan = other;
        is_generic = false;
      }
      const auto transposition =
          Transposition::plan(group_, space.in_order_of(offsets.back(), accesses.point), width_);
      if (transposition && transposition->cost() < plan.cost) return transposition->build(target);
    }
    return is_generic ? std::nullopt : std::optional(build(plan));
  }

 private:
  /// A loop nest over the first axes of a space, with the others unrolled.
  struct Plan {
    LoopSpace space;
    LoopNest nest;
    Shape unrolled;
    double cost = 0;
    /// Whether all vector accesses are contiguous.
    bool is_streaming = false;
  };

  /// Emits the elements at `point` of the plan's nest, for each index of the unrolled axes.
  void compute(Elements& elements, const Plan& plan, const Index& point) const {
    std::vector<Elements::Output> outputs;
    for (const Index& rest : all_indices(plan.unrolled)) {
      const Index index = plan.space.index_of(joined(point, rest));
      if (reduces_rows_) {
        outputs = reduce_row(elements, index, plan.nest.width);
      } else {
        if (anchor_ != nullptr)
          elements.pin(anchor_->result(), elements.reduce(*anchor_, index, plan.nest.width));
        outputs.push_back(elements.resolve(index));
      }
    }
    elements.store_together(outputs);
  }

  /// Computes all reductions of a short row, unrolled, with another row in each lane.
  std::vector<Elements::Output> reduce_row(Elements& elements, const Index& row, int width) const {
    const std::vector<Index> members = mapped(all_indices(domain_), [&](const Index& point) {
      return anchor_->as<ops::Reduce>()->summand(row, point, anchor_->operand_types()).factors[0];
    });
    const bool stores_rows = group_.root()->shape() == anchor_->operand(0)->shape();
    for (const graph::Node* reduction : group_.anchors()) {
      const kernel::Variable total = elements.accumulator(*reduction, width);
      for (const Index& member : members) {
        const auto step = [&] { elements.accumulate(*reduction, {{member}}, total); };
        stores_rows ? elements.owning(member, step) : step();
      }
      elements.pin(reduction->result(), total.get());
    }
    return mapped(stores_rows ? members : std::vector<Index>{row},
                  [&](const Index& index) { return elements.resolve(index); });
  }

  LoopSpace::Accesses trace_element(const LoopSpace& space) const {
    const Plan scalar{space, LoopNest(space.extents(), 0, 1), {}};
    Elements trial(group_);
    Index counters;
    trial.code().nest(space.extents(), [&](const Index& point) {
      counters = point;
      compute(trial, scalar, point);
    });
    return {counters, trial.code().trace()};
  }

  Plan priced(Plan plan) const {
    const kernel::Trace trace = trace_vector(
        group_, plan.nest, [&](Elements& trial, const Index& point) { compute(trial, plan, point); });
    const Dim copies = product(reduces_rows_ ? domain_ : plan.unrolled);
    plan.cost = nest_cost(plan.nest, trace, copies.value() * arithmetic_of(group_));
    plan.is_streaming = trace.scattered_accesses == 0;
    return plan;
  }

  /// Whether the last axis is long, contiguous everywhere and free of conditions, so that nothing can be
  /// gained.
  bool is_streaming(const LoopSpace& space, const LoopSpace::Accesses& accesses) const {
    const Shape extents = space.extents();
    return estimate(extents.back()) >= std::int64_t{2} * width_ &&
           space.boundaries(accesses, extents.size() - 1).empty() &&
           priced({space, {extents, 1, width_}, {}}).is_streaming;
  }

  /// Tries each number of unrolled and of flattened axes, with and without partitioning. The simplest wins a
  /// tie.
  Plan cheapest_plan(const LoopSpace& space, const LoopSpace::Accesses& accesses) const {
    // A partitioned row is not shared among threads, so there must be other rows, or little work.
    constexpr std::int64_t enough_rows = 4;
    const Shape extents = space.extents();
    const bool is_small = surely_at_most(product(extents), enough_rows * loops::task_elements);
    std::vector<Plan> plans;
    for (std::size_t looped = extents.size(); looped > 0; --looped) {
      const Shape unrolled = part(extents, looped, extents.size());
      if (!can_unroll(unrolled) || (reduces_rows_ && !unrolled.empty())) break;
      for (std::size_t inner = 1; inner <= looped; ++inner) {
        Plan plan{space, {part(extents, 0, looped), inner, width_}, unrolled};
        plans.push_back(priced(plan));
        const std::vector<Dim> boundaries = space.boundaries(accesses, looped - inner);
        if (boundaries.empty() || (!is_small && estimate(product(plan.nest.outer)) < enough_rows)) continue;
        plan.nest.cut(boundaries);
        plans.push_back(priced(plan));
      }
    }
    return *std::ranges::min_element(plans, {}, &Plan::cost);
  }

  /// Estimates the generic schedule, which spends a vector on each row, and folds its lanes for each
  /// reduction.
  double cost_of_separate_rows() const {
    constexpr std::int64_t folding_cost = 12;
    return loops::real(loops::typical(anchor_->result()->type().elements())) *
           loops::real(arithmetic_of(group_) + (folding_cost * std::ssize(group_.anchors())));
  }

  loops::Kernel build(const Plan& plan) const {
    Elements elements(group_);
    const std::int64_t terms = loops::typical(product(plan.unrolled) * product(domain_));
    plan.nest.in_parallel(elements.code(), std::max<std::int64_t>(loops::task_elements / terms, 1),
                          [&](const Index& point) { compute(elements, plan, point); });
    return with_prefetched_streams(std::move(elements).finish(), group_);
  }

  const loops::Group& group_;
  int width_;
  /// The first reduction, or null.
  const graph::Node* anchor_;
  bool reduces_rows_;
  Shape domain_;
};

}  // namespace

std::optional<loops::Kernel> schedule_movement(const loops::Group& group, const Target& target, int width) {
  const auto has_own_loops = [](const graph::Node& node) {
    const bool is_anchor = node.as<ops::Reduction>() != nullptr || node.as<ops::Composite>() != nullptr;
    return (is_anchor && node.as<ops::Reduce>() == nullptr) || node.as<ops::Irregular>() != nullptr;
  };
  const auto is_empty = [](const graph::Value* value) { return value->type().elements().range().high <= 0; };
  if (std::ranges::any_of(group.body().nodes(), has_own_loops) ||
      loops::append_to_argument(group) != nullptr || is_empty(group.result()) ||
      (!group.anchors().empty() && is_empty(group.anchors().front()->operand(0))))
    return std::nullopt;
  return MovementSchedule(group, width).build(target);
}

}  // namespace ingot::cpu
