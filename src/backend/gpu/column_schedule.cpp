// Split-K reduction within a thread block, for long sums with too few results to occupy a device, such as a
// matrix-vector product or the mean of an image.
//
//   in parallel, one thread block for each few vectors of the result
//     each vector has `splits` threads, and thread s sums terms s, s + splits, s + 2 * splits, ...
//     all-reduce the partial sums
//     thread 0 of each vector runs the epilogue, and stores it
//
// For example, in a [1, 4096] × [4096, 1024] product of f32, 128 threads share each vector of four results,
// and each adds 32 terms.
#include <bit>

#include "backend/gpu/schedules.hpp"
#include "backend/gpu/thread_block.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::gpu {
namespace {

constexpr std::int64_t block_size = 256;
/// This many threads occupy a device, so sums are split no further.
constexpr std::int64_t enough_threads = 1 << 15;
constexpr std::int64_t min_terms_per_thread = 4;
constexpr std::int64_t min_splits = 4;

/// Returns the dtype of the group's largest argument or result, which dominates its memory traffic.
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
  const Dim terms = product(domain);
  const Vectors vectors(group.root()->shape(), bulk_dtype(group));
  // A block keeps at least two adjacent vectors, which fill a device's smallest memory transaction.
  const auto splits = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::min({estimate(terms) / min_terms_per_thread,
                enough_threads / std::max<std::int64_t>(estimate(vectors.count()), 1), block_size / 2})));
  if (splits < min_splits) return std::nullopt;
  const std::int64_t vectors_in_block = block_size / splits;

  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  ThreadBlock thread_block(elements, target, block_size);
  const Dim split = thread_block.thread() / vectors_in_block;
  code.parallel({ceil_divide(vectors.count(), vectors_in_block)}, [&](const Index& task) {
    const Dim number = task[0] * vectors_in_block + thread_block.thread() % vectors_in_block;
    const Dim vectors_after = vectors.count() - 1 - number;
    code.lanes(vectors.width(), [&](const Dim& lane) {
      const Index index = vectors.index(thread_block.below(number, vectors.count()), lane);
      const kernel::Variable total = elements.accumulator(node, vectors.width());
      const kernel::Summation summation =
          loops::summation_for(node, code, {total}, ceil_divide(terms, splits));
      code.when(code.all_nonnegative({vectors_after}), [&] {
        summation.loop(ceil_divide(terms - split, splits), [&](const Dim& iteration) {
          const ops::Summand summand = reduction->summand(
              index, unflatten(thread_block.below(iteration * splits + split, terms), domain), types);
          code.when(code.all_nonnegative(summand.conditions),
                    [&] { elements.accumulate(node, summand, total); });
        });
      });
      elements.pin(node.result(), thread_block.all_reduce(summation.result(), reduction->combiner().combine,
                                                          splits, vectors_in_block, lane));
      code.when(code.all_nonnegative({vectors_after, -split}), [&] { elements.store(index); });
    });
  });
  return std::move(elements).finish();
}

}  // namespace ingot::gpu
