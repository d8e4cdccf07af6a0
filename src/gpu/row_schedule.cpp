// Reductions along rows, such as those of softmax and layer norm, with a team for each row. Each thread
// reduces the elements that are a team apart, and the team combines those results in shared memory.
#include <bit>

#include "gpu/schedules.hpp"
#include "ops/reductions.hpp"

namespace ingot::gpu {
namespace {

using kernel::Val;

constexpr std::int64_t smallest_team = 32;
constexpr std::int64_t largest_team = 256;

/// Gives every thread the combination of all threads' values. A few leaders each combine a part, and then all
/// combine the leaders' results. Two barriers also keep one row's values from the next's.
Val combine_in_team(kernel::Builder& code, const Dim& thread, std::int64_t threads, Val own,
                    const ops::Combiner& how) {
  constexpr std::int64_t leaders = 16;
  const auto combine = [&](Val memory, const Dim& first, std::int64_t count, std::int64_t stride) {
    const kernel::Variable total = code.variable(code.load(memory, first));
    code.loop(count - 1, [&](const Dim& i) {
      total.set(how.combine(total.get(), code.load(memory, first + (i + 1) * stride)));
    });
    return total.get();
  };
  const Val of_threads = code.shared(own.dtype(), threads);
  const Val of_leaders = code.shared(own.dtype(), leaders);
  code.store(of_threads, thread, own);
  code.barrier();
  code.when(code.all_nonnegative({leaders - 1 - thread}),
            [&] { code.store(of_leaders, thread, combine(of_threads, thread, threads / leaders, leaders)); });
  code.barrier();
  return combine(of_leaders, 0, leaders, 1);
}

}  // namespace

std::optional<loops::Kernel> schedule_rows(const loops::Group& group) {
  const graph::Node& first = *group.anchors().front();
  if (!ops::reduces_rows(first)) return std::nullopt;
  const auto& rows = *first.as<ops::Reduce>();
  const ops::Types types = first.operand_types();
  const Shape domain = rows.domain(types);
  const Dim length = product(domain);
  if (estimate(length) < smallest_team / 2) return std::nullopt;
  const auto threads = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::clamp(estimate(length) / 2, smallest_team, largest_team)));
  const bool stores_rows = group.root()->shape() == types[0].shape;

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  const Dim thread = code.thread_in_team(threads);
  code.parallel(first.result()->shape(), [&](const Index& row) {
    const auto for_own_elements = [&](FunctionRef<void(const Index&)> visit) {
      code.loop(ceil_divide(length - thread, threads), [&](const Dim& step) {
        const Dim position = code.symbol_for(code.value(step * threads + thread), 0, length - 1);
        visit(rows.summand(row, unflatten(position, domain), types).factors[0]);
      });
    };
    for (const graph::Node* node : group.anchors()) {
      const kernel::Variable total = elements.accumulator(*node, 1);
      for_own_elements([&](const Index& index) {
        const auto step = [&] { elements.accumulate(*node, {{index}}, total); };
        stores_rows ? elements.owning(index, step) : step();
      });
      elements.pin(node->result(),
                   combine_in_team(code, thread, threads, total.get(), node->as<ops::Reduce>()->how));
    }
    if (stores_rows) return for_own_elements([&](const Index& index) { elements.store(index); });
    code.when(code.value(thread) == 0, [&] { elements.store(row); });
  });
  return std::move(elements).finish();
}

}  // namespace ingot::gpu
