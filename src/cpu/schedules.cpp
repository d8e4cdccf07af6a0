#include "cpu/schedules.hpp"

#include "loops/schedules.hpp"

namespace ingot::cpu {

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  const bool reduces = !group.anchors().empty();
  if (reduces && group.result()->type().elements() != 0) {
    for (const auto special : {schedule_attention, schedule_winograd, schedule_lines, schedule_tiles}) {
      if (auto kernel = special(group, target)) return std::move(*kernel);
    }
  }
  // Each step of a reduction waits for the one before, so it needs more than one vector in flight.
  return loops::schedule_generically(group, target.lanes(DType::f32) * (reduces ? 2 : 1));
}

}  // namespace ingot::cpu
