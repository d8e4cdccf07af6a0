// Chooses a group's schedule, and defines the elementwise schedule, which is the fallback:
//
//   in parallel, one thread for each vector of the result
//     compute the vector's reductions, if any, serially
//     evaluate the fused expression, and store it
#include "backend/gpu/schedules.hpp"

#include "backend/gpu/thread_block.hpp"
#include "backend/loops/schedules.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::gpu {
namespace {

/// Returns a run-time condition that is false for an element which is already in place. That happens when the
/// kernel appends to an argument in place, as with a KV cache.
Val needs_storing(loops::Elements& elements, const Index& index) {
  const graph::Node* node = loops::append_to_argument(elements.group());
  if (node == nullptr) return elements.code().integer(DType::boolean, 1);
  const auto& append = *node->as<ops::Append>();
  const Dim position = index[append.axis] - append.start;
  const Dim added = node->operand(1)->shape()[append.axis];
  return ~elements.overwrites(node->operand(0)) |
         elements.code().all_nonnegative({position, added - 1 - position});
}

/// Builds a kernel with one thread for each vector of the result. The thread also computes any reduction.
loops::Kernel schedule_elements(const loops::Group& group) {
  const Shape& shape = group.root()->shape();
  Vectors vectors(shape, group.result()->dtype());
  // Without a reduction, a vector may span the end of a row.
  if (vectors.width() == 1 && group.anchors().empty())
    vectors = Vectors::across_rows(shape, group.result()->dtype());

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  vectors.in_parallel(code, [&](const Index& index) {
    for (const graph::Node* node : group.anchors())
      elements.pin(node->result(), elements.reduce(*node, index, vectors.width()));
    code.when(needs_storing(elements, index), [&] { elements.store(index); });
  });
  return std::move(elements).finish();
}

/// Whether a thread may return early, which would deadlock its block at the next barrier.
bool may_exit_early(const kernel::Function& function) {
  return std::ranges::count(function.instructions, kernel::Opcode::leave, &kernel::Instruction::opcode) > 0;
}

/// Builds an irregular operator's loop program, with a thread block for each task if it has enough
/// parallelism.
loops::Kernel schedule_program(const loops::Group& group, const graph::Node& node) {
  const std::int64_t max_threads_per_task =
      estimate(node.as<ops::Irregular>()->max_threads_per_task(node.operand_types()));
  if (max_threads_per_task >= warp_size / 4) {
    loops::Kernel kernel = loops::follow_program(group, 1, ThreadBlock::size_for(max_threads_per_task));
    if (!may_exit_early(kernel.function)) return kernel;
  }
  return loops::follow_program(group, 1);
}

}  // namespace

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  if (const graph::Node* last = group.result()->producer();
      last != nullptr && last->as<ops::Irregular>() != nullptr)
    return schedule_program(group, *last);
  if (group.anchors().empty() || group.result()->type().elements() == 0) return schedule_elements(group);
  for (const auto block_schedule : {schedule_attention, schedule_tiles, schedule_rows, schedule_columns}) {
    auto kernel = block_schedule(group, target);
    if (!kernel) continue;
    invariant(kernel->function.threads == 1 || !may_exit_early(kernel->function),
              "a check in a prologue or an epilogue ends one thread of a block");
    return std::move(*kernel);
  }
  return ops::reduces_rows(*group.anchors().front()) ? loops::schedule_generically(group, 1)
                                                     : schedule_elements(group);
}

Dim count_workers(const loops::Kernel& kernel) {
  constexpr std::int64_t most_threads = 1 << 22;
  if (kernel.scratch_bytes == 0) return min(kernel.tasks, most_threads / kernel.function.threads);
  constexpr std::int64_t most_with_scratch = 1 << 10;
  constexpr std::int64_t most_scratch_bytes = 1 << 30;
  return min(kernel.tasks, clamp(most_scratch_bytes / max(kernel.scratch_bytes, 1), 1, most_with_scratch));
}

}  // namespace ingot::gpu
