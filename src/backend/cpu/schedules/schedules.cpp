// Picks a group's schedule: the first specialized one that fits, or else a generic one.
#include "backend/cpu/schedules/schedules.hpp"

#include "backend/loops/schedules.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::cpu {
namespace {

/// Returns the lanes of an f32 vector, or more if the group only copies narrower elements.
int lanes_for(const loops::Group& group, const Target& target) {
  const DType dtype = group.result()->dtype();
  const bool only_copies = std::ranges::all_of(group.body().nodes(), [&](const graph::Node& node) {
    return (node.as<ops::Movement>() != nullptr || node.as<ops::Constant>() != nullptr ||
            node.results().empty()) &&
           std::ranges::all_of(node.operands(), [&](const graph::Value* x) { return x->dtype() == dtype; });
  });
  return std::max(only_copies ? target.vector_bytes / static_cast<int>(size_of(dtype)) : 1,
                  target.lanes(DType::f32));
}

}  // namespace

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  const bool reduces = !group.anchors().empty();
  if (reduces && group.result()->type().elements() != 0) {
    for (const auto special : {schedule_attention, schedule_winograd, schedule_separable_pool, schedule_lines,
                               schedule_tiles, schedule_sweeps, schedule_inner_products}) {
      if (auto kernel = special(group, target)) return std::move(*kernel);
    }
  }
  if (target.lanes(DType::f32) == 1) return loops::schedule_generically(group, 1);
  const int lanes = lanes_for(group, target);
  if (auto kernel = schedule_movement(group, target, lanes)) return std::move(*kernel);
  // Each step of a reduction waits for the one before, so it needs more than one vector in flight.
  return loops::schedule_generically(group, lanes * (reduces ? 2 : 1));
}

}  // namespace ingot::cpu
