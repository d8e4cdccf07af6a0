#include "backend/gpu/schedules.hpp"

#include "backend/gpu/thread_block.hpp"
#include "backend/loops/programs.hpp"
#include "backend/loops/schedules.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::gpu {
namespace {

/// False for an element that lies in its place already, because the result is an argument with more appended.
Val needs_storing(loops::Elements& elements, const Index& index) {
  const graph::Node* node = loops::append_to_argument(elements.group());
  if (node == nullptr) return elements.code().integer(DType::boolean, 1);
  const auto& append = *node->as<ops::Append>();
  const Dim position = index[append.axis] - append.start;
  const Dim added = node->operand(1)->shape()[append.axis];
  return ~elements.overwrites(node->operand(0)) |
         elements.code().all_nonnegative({position, added - 1 - position});
}

/// A thread for each vector, which also sums its windows, its columns or its part of a product.
loops::Kernel schedule_elements(const loops::Group& group) {
  const Shape& shape = group.root()->shape();
  Vectors vectors(shape, group.result()->dtype());
  // Where nothing is summed, a vector may as well run on into the next row.
  if (vectors.width() == 1 && group.anchors().empty())
    vectors = Vectors::across_rows(shape, group.result()->dtype());

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  code.parallel({vectors.count()}, [&](const Index& task) {
    code.lanes(vectors.width(), [&](const Dim& lane) {
      const Index index = vectors.index(task[0], lane);
      for (const graph::Node* node : group.anchors())
        elements.pin(node->result(), elements.reduce(*node, index, vectors.width()));
      code.when(needs_storing(elements, index), [&] { elements.store(index); });
    });
  });
  return std::move(elements).finish();
}

/// A thread that leaves would keep its team waiting at the next barrier.
bool may_leave(const kernel::Function& function) {
  return contains(mapped(function.instructions, [](const auto& each) { return each.opcode; }),
                  kernel::Opcode::leave);
}

loops::Kernel schedule_program(const loops::Group& group, const graph::Node& node) {
  const std::int64_t breadth = estimate(node.as<ops::Irregular>()->breadth(node.operand_types()));
  if (breadth >= warp_size / 4) {
    loops::Kernel kernel = loops::follow_program(group, 1, ThreadBlock::size_for(breadth));
    if (!may_leave(kernel.function)) return kernel;
  }
  return loops::follow_program(group, 1);
}

}  // namespace

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  if (const graph::Node* last = group.result()->producer();
      last != nullptr && last->as<ops::Irregular>() != nullptr)
    return schedule_program(group, *last);
  if (group.anchors().empty() || group.result()->type().elements() == 0) return schedule_elements(group);
  for (const auto for_teams : {schedule_attention, schedule_tiles, schedule_rows, schedule_columns}) {
    auto kernel = for_teams(group, target);
    if (!kernel) continue;
    invariant(kernel->function.threads == 1 || !may_leave(kernel->function),
              "a check in a prologue or an epilogue ends one thread of a block");
    return std::move(*kernel);
  }
  return ops::reduces_rows(*group.anchors().front()) ? loops::schedule_generically(group, 1)
                                                     : schedule_elements(group);
}

Dim count_workers(const loops::Kernel& kernel) {
  constexpr std::int64_t most_threads = 1 << 22;
  constexpr std::int64_t most_with_scratch = 1 << 10;
  return min(kernel.tasks,
             kernel.scratch_bytes != 0 ? most_with_scratch : most_threads / kernel.function.threads);
}

}  // namespace ingot::gpu
