// Picks a group's schedule: the first specialized one that fits, or else a generic one.
#include "backend/cpu/schedules/schedules.hpp"

#include "backend/loops/schedules.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::cpu {
namespace {

/// Returns the lanes of an f32 vector, or more if the group only pads narrower elements.
int lanes_for(const loops::Group& group, const Target& target) {
  const bool only_pads = std::ranges::all_of(group.body().nodes(), [](const graph::Node& node) {
    return node.as<ops::Pad>() != nullptr || node.as<ops::Constant>() != nullptr || node.results().empty();
  });
  const auto bytes = static_cast<int>(size_of(group.result()->dtype()));
  return std::max(only_pads ? target.vector_bytes / bytes : 1, target.lanes(DType::f32));
}

}  // namespace

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  const bool reduces = !group.anchors().empty();
  if (reduces && group.result()->type().elements() != 0) {
    for (const auto special : {schedule_attention, schedule_winograd, schedule_lines, schedule_tiles,
                               schedule_sweeps, schedule_inner_products}) {
      if (auto kernel = special(group, target)) return std::move(*kernel);
    }
  }
  if (target.lanes(DType::f32) == 1) return loops::schedule_generically(group, 1);
  // Each step of a reduction waits for the one before, so it needs more than one vector in flight.
  return loops::schedule_generically(group, lanes_for(group, target) * (reduces ? 2 : 1));
}

}  // namespace ingot::cpu
