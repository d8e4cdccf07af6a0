#include "backend/cpu/movement/probing.hpp"

#include "backend/loops/cost_terms.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::cpu {

using loops::LoopNest, loops::real, loops::typical;

kernel::Trace trace_vector(const loops::Group& group, const LoopNest& nest, Emit emit) {
  const LoopNest::Segment longest =
      std::ranges::max(nest.segments, {}, [](const LoopNest::Segment& each) { return estimate(each.count); });
  const bool is_short = surely_at_most(longest.count, nest.width);
  loops::Elements trial(group);
  kernel::Builder& code = trial.code();
  code.nest(nest.outer, [&](const Index& start) {
    code.loop(is_short ? 1 : longest.count / nest.width, [&](const Dim& step) {
      code.lanes(nest.width, is_short ? longest.count : nest.width, [&](const Dim& lane) {
        emit(trial, joined(start, unflatten(longest.first + step * nest.width + lane, nest.inner)));
      });
    });
  });
  return code.trace();
}

double nest_cost(const LoopNest& nest, const kernel::Trace& vector, std::int64_t arithmetic) {
  constexpr std::int64_t condition_cost = 4;
  constexpr double loop_cost = 2;
  const double vector_cost =
      real(vector.access_cost + (condition_cost * std::ssize(vector.conditions)) + arithmetic);
  double row_cost = 0;
  for (const LoopNest::Segment& segment : nest.segments)
    row_cost += loop_cost + (real(ceil_divide(Dim(typical(segment.count)), nest.width).value()) *
                             (loop_cost + vector_cost));
  return real(typical(product(nest.outer))) * row_cost;
}

std::int64_t arithmetic_of(const loops::Group& group) {
  std::int64_t steps = std::ssize(group.anchors());
  for (const graph::Node& node : group.body().nodes()) {
    if (const auto* elementwise = node.as<ops::Elementwise>())
      steps += elementwise->is_costly() ? ops::costly_steps : 1;
  }
  return steps;
}

}  // namespace ingot::cpu
