// Long sums for too few results to occupy a device: a product of one row, or the mean of an image. A team
// takes a few vectors of the result, and many of its threads share each one's sum.
#include <bit>

#include "backend/gpu/schedules.hpp"
#include "backend/gpu/thread_block.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::gpu {
namespace {

constexpr std::int64_t team_size = 256;
constexpr std::int64_t enough_threads = 1 << 15;
constexpr std::int64_t fewest_steps = 4;
constexpr std::int64_t fewest_sharers = 4;

/// That of the argument which takes the longest to read.
DType bulk_dtype(const loops::Group& group) {
  const auto values = joined(group.body().arguments(), group.body().results());
  return std::ranges::max(values, {},
                          [](const graph::Value* value) { return estimate(value->type().bytes()); })
      ->dtype();
}

}  // namespace

std::optional<loops::Kernel> schedule_columns(const loops::Group& group, const Target& target) {
  const graph::Node& node = *group.anchors().front();
  const auto* reduction = node.as<ops::Reduction>();
  if (reduction == nullptr || ops::reduces_rows(node)) return std::nullopt;
  const ops::Types types = node.operand_types();
  const Shape domain = reduction->domain(types);
  const Dim steps = product(domain);
  const Vectors vectors(group.root()->shape(), bulk_dtype(group));
  // At least two vectors side by side fill the smallest piece of memory that a device fetches.
  const auto sharers = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::min({estimate(steps) / fewest_steps,
                enough_threads / std::max<std::int64_t>(estimate(vectors.count()), 1), team_size / 2})));
  if (sharers < fewest_sharers) return std::nullopt;
  const std::int64_t across = team_size / sharers;

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  ThreadBlock team(elements, target, team_size);
  const Dim sharer = team.thread() / across;
  code.parallel({ceil_divide(vectors.count(), across)}, [&](const Index& task) {
    const Dim number = task[0] * across + team.thread() % across;
    const Dim spare = vectors.count() - 1 - number;
    code.lanes(vectors.width(), [&](const Dim& lane) {
      const Index index = vectors.index(team.below(number, vectors.count()), lane);
      const kernel::Variable total = elements.accumulator(node, vectors.width());
      const kernel::Summation summation =
          loops::summation_for(node, code, {total}, ceil_divide(steps, sharers));
      code.when(code.all_nonnegative({spare}), [&] {
        summation.loop(ceil_divide(steps - sharer, sharers), [&](const Dim& turn) {
          const ops::Summand summand =
              reduction->summand(index, unflatten(team.below(turn * sharers + sharer, steps), domain), types);
          code.when(code.all_nonnegative(summand.conditions),
                    [&] { elements.accumulate(node, summand, total); });
        });
      });
      elements.pin(node.result(),
                   team.combine(summation.result(), reduction->combiner().combine, sharers, across, lane));
      code.when(code.all_nonnegative({spare, -sharer}), [&] { elements.store(index); });
    });
  });
  return std::move(elements).finish();
}

}  // namespace ingot::gpu
