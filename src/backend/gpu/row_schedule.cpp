// Block-wide reduction along rows, as in softmax and layer norm.
//
//   in parallel, one thread block for each row
//     for each reduction in the group
//       thread t reduces vectors t, t + block size, t + 2 * block size, ...
//       all-reduce the threads' partial results
//     run the epilogue, and store the row or its one result
//
// If each thread has at most four vectors, the loop is unrolled, so the row is read once and stays in
// registers from one reduction to the next.
//
// For example, a softmax over rows of 1,024 floats takes 256 threads, and each holds one vector of four.
#include "backend/gpu/schedules.hpp"
#include "backend/gpu/thread_block.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::gpu {
namespace {

constexpr std::int64_t shortest_row = 16;
constexpr std::int64_t max_unrolled_vectors = 4;

}  // namespace

std::optional<loops::Kernel> schedule_rows(const loops::Group& group, const Target& target) {
  const graph::Node& first = *group.anchors().front();
  if (!ops::reduces_rows(first)) return std::nullopt;
  const auto& rows = *first.as<ops::Reduce>();
  const ops::Types types = first.operand_types();
  if (estimate(product(rows.domain(types))) < shortest_row) return std::nullopt;
  const Vectors vectors(rows.domain(types), types[0].dtype);
  const Dim count = vectors.count();
  const bool stores_rows = group.root()->shape() == types[0].shape;

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  ThreadBlock thread_block(elements, target, ThreadBlock::size_for(estimate(count)));
  const Dim trip_count = ceil_divide(count, thread_block.size());

  const auto reduce_row = [&](const Index& row, const Dim& lane) {
    // A thread past the end rereads the last vector, since a value loaded in a branch could not be reused
    // later.
    const auto for_own_vectors = [&](auto& looper, FunctionRef<void(const Index&, Val is_in_bounds)> visit) {
      const auto visit_iteration = [&](const Dim& iteration) {
        const Dim number = iteration * thread_block.size() + thread_block.thread();
        visit(rows.summand(row, vectors.index(min(number, count - 1), lane), types).factors[0],
              code.all_nonnegative({count - 1 - number}));
      };
      if (trip_count.constant().value_or(max_unrolled_vectors + 1) > max_unrolled_vectors)
        return looper.loop(trip_count, visit_iteration);
      for (const std::int64_t iteration : count_from(0, trip_count.value())) visit_iteration(iteration);
    };
    for (const graph::Node* node : group.anchors()) {
      const auto combine = node->as<ops::Reduce>()->how.combine;
      const kernel::Variable total = elements.accumulator(*node, vectors.width());
      const kernel::Summation summation = loops::summation_for(*node, code, {total}, trip_count);
      for_own_vectors(summation, [&](const Index& index, Val is_in_bounds) {
        const auto step = [&] {
          const Val before = total.get();
          total.set(select(is_in_bounds, combine(before, elements.at(node->operand(0), index)), before));
        };
        stores_rows ? elements.owning(index, step) : step();
      });
      elements.pin(node->result(), thread_block.all_reduce(fold_lanes(summation.result(), combine), combine,
                                                           thread_block.size()));
    }
    if (!stores_rows) return code.when(code.value(thread_block.thread()) == 0, [&] { elements.store(row); });
    for_own_vectors(code, [&](const Index& index, Val is_in_bounds) {
      code.when(is_in_bounds, [&] { elements.store(index); });
    });
  };
  code.parallel(first.result()->shape(), [&](const Index& row) {
    code.lanes(vectors.width(), [&](const Dim& lane) { reduce_row(row, lane); });
  });
  return std::move(elements).finish();
}

}  // namespace ingot::gpu
