#include "gpu/schedules.hpp"

#include "loops/schedules.hpp"
#include "ops/irregular.hpp"
#include "ops/reductions.hpp"

namespace ingot::gpu {
namespace {

/// A thread for each element, which also sums its window, its column or its row of a product.
loops::Kernel schedule_elements(const loops::Group& group) {
  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  code.parallel(group.root()->shape(), [&](const Index& index) {
    for (const graph::Node* node : group.anchors())
      elements.pin(node->result(), elements.reduce(*node, index, 1));
    elements.store(index);
  });
  return std::move(elements).finish();
}

}  // namespace

loops::Kernel schedule(const loops::Group& group) {
  const graph::Node* anchor = group.anchors().empty() ? nullptr : group.anchors().front();
  if (anchor != nullptr && group.result()->type().elements() != 0) {
    for (const auto for_teams : {schedule_tiles, schedule_rows}) {
      // A thread that fails a check leaves at once, and its team would wait for it at the next barrier.
      if (auto kernel = for_teams(group); kernel && kernel->function.failures.empty())
        return std::move(*kernel);
    }
  }
  const graph::Node* last = group.result()->producer();
  const bool is_serial = anchor != nullptr ? ops::reduces_rows(*anchor)
                                           : last != nullptr && last->as<ops::Irregular>() != nullptr;
  return is_serial ? loops::schedule_generically(group, 1) : schedule_elements(group);
}

Dim count_workers(const loops::Kernel& kernel) {
  constexpr std::int64_t most_threads = 1 << 22;
  constexpr std::int64_t most_with_scratch = 1 << 10;
  return min(kernel.tasks,
             kernel.scratch_bytes != 0 ? most_with_scratch : most_threads / kernel.function.threads);
}

}  // namespace ingot::gpu
