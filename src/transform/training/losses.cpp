#include "transform/training/losses.hpp"

#include "ir/ops/composites.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::training {
namespace {

using namespace ops;
using MaybeType = std::optional<TensorType>;

Term total(Term x) { return reshape(reduce(summing, x, count_from(0, x.rank())), {}); }

MaybeType no_labels(const TensorType& output) {
  if (output.elements() != 1)
    fail("the output is {}, not a scalar loss; name a loss function, or a scalar output", output);
  return std::nullopt;
}

MaybeType class_labels(const TensorType& output) {
  if (output.rank() == 0) fail("cross-entropy needs an axis of classes, and the output is {}", output);
  return TensorType{DType::i64, part(output.shape, 0, output.rank() - 1)};
}

/// Returns the mean cross-entropy over the last axis, by log-sum-exp. Labels of -100 are ignored, as in
/// PyTorch. If the output is a softmax over that axis, its logits are used.
Term cross_entropy(Term output, Term labels) {
  constexpr std::int64_t ignored = -100;
  const std::int64_t last = output.rank() - 1;
  const auto* normalizing = output.made_by<Softmax>();
  const Term scores =
      widened(normalizing != nullptr && normalizing->axis == last ? output.operand(0) : output);
  // The shift prevents overflow and does not change the loss. `floor` stops a gradient from flowing into it.
  const Term shift = ops::floor(reduce(maximizing, scores, {last}));
  const Term log_total = ops::log(reduce(summing, ops::exp(scores - shift), {last}));

  const Term label = reshape(labels, log_total.shape());
  const Term is_counted = bit_not(equal(label, scalar_like(label, ignored)));
  const Term losses =
      log_total - (gather_along(scores, masked(is_counted, label), last, /*wraps=*/false) - shift);
  return total(masked(is_counted, losses)) / total(cast(is_counted, scores.dtype()));
}

Term mean_squared_error(Term output, Term labels) {
  const Term error = widened(output) - widened(labels);
  return reshape(mean(error * error, count_from(0, error.rank())), {});
}

constexpr std::array<Loss, 3> losses{{
    {"cross_entropy", class_labels, cross_entropy},
    {"mean_squared_error", [](const TensorType& output) -> MaybeType { return output; }, mean_squared_error},
    {"output", no_labels, [](Term output, Term) { return reshape(widened(output), {}); }},
}};

}  // namespace

const Loss& loss_named(std::string_view name) {
  const auto* found = std::ranges::find(losses, name, &Loss::name);
  if (found == losses.end())
    fail("there is no loss {}; there are {}", quote(name),
         join(mapped(losses, [](const Loss& loss) { return std::string(loss.name); })));
  return *found;
}

}  // namespace ingot::training
