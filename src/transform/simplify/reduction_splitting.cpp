// Two-stage (split-K) reduction: splits a long reduction that has few rows, so that threads can share it. The
// first stage reduces blocks of each row, and the second reduces their results:
//
//   sum(x: [2, 65536])   →   sum(reshape(sum(reshape(x, [16, 8192])), [2, 8]))
//
// The split depends only on the shape, so the result does not depend on the number of threads.
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

constexpr std::int64_t block = 1 << 13;
constexpr std::int64_t enough_rows = 16;

Term split_reduction(Term y) {
  const auto* reduction = y.made_by<Reduce>();
  if (reduction->axes.empty()) return {};
  const Term x = y.operand(0);
  const Dim rows = y.type().elements();
  const Dim length = product(permuted(x.shape(), reduction->axes));
  const bool is_trailing = reduction->axes == count_from(reduction->axes.front(), x.rank());
  if (!is_trailing || !surely_at_most(rows, enough_rows) || !surely_at_most(8 * block, length)) return {};

  const Term flat = reshape(x, {rows, length});
  const Dim blocks = length / block;
  // The partial results of narrow floats stay in f32, so that the whole is rounded only once.
  const auto columns = [&](const Dim& first, const Dim& count) {
    return widened(slice(flat, 1, first, count));
  };
  const Term whole = reshape(columns(0, blocks * block), {rows * blocks, block});
  Terms partial{reshape(reduce(reduction->how, whole, {1}), {rows, blocks})};
  if (length % block != 0)
    partial.push_back(reduce(reduction->how, columns(blocks * block, length % block), {1}));
  return cast(reshape(reduce(reduction->how, concat(partial, 1), {1}), y.shape()), y.dtype());
}

}  // namespace

const Rules splitting_rules{
    {"split-reduction", family<Reduce>("reduce", {x}), split_reduction,
     rounds("a reduction has no fixed order, and a sum of blocks has no more error")}};

void split_reductions(graph::Function& function) { rewrite(function, splitting_rules); }

}  // namespace ingot::passes
