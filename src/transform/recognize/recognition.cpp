// Recognises the composite operators that a model writes out, so that each gets its best lowering or a kernel
// of its own. Inner formulas are met first: a layer norm is an RMS norm by the time that it is recognised.
#include <cmath>
#include <numbers>

#include "ir/ops/composites.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/recognize/attention_recognition.hpp"
#include "transform/rewrite/pattern.hpp"

namespace ingot::passes {
namespace {

Pattern erf(const Pattern& x) { return {"erf", {x}}; }
Pattern exp(const Pattern& x) { return {"exp", {x}}; }
Pattern sigmoid(const Pattern& x) { return {"sigmoid", {x}}; }
Pattern sqrt(const Pattern& x) { return {"sqrt", {x}}; }
Pattern tanh(const Pattern& x) { return {"tanh", {x}}; }
Pattern greatest(const Pattern& x) { return {"reduce_max", {x}}; }
Pattern sum(const Pattern& x) { return {"reduce_sum", {x}}; }

const Integers& axes_of(Term reduction) { return reduction.made_by<ops::Reduce>()->axes; }

/// The first axis of a sum, if it takes all from there on and `share` makes it their mean.
std::optional<std::int64_t> first_averaged_axis(Term total, double share) {
  const Integers& axes = axes_of(total);
  const auto count = product(permuted(total.operand(0).shape(), axes)).constant();
  const bool is_mean = count && std::abs((share * static_cast<double>(*count)) - 1) < 1e-6;
  if (!is_mean || axes.empty() || axes != count_from(axes.front(), total.rank())) return std::nullopt;
  return axes.front();
}

Term recognize_gelu(Term y) {
  static const Pattern x = any();
  static const double slope = std::sqrt(2 / std::numbers::pi);
  static const std::array<std::pair<Pattern, bool>, 3> forms{{
      {0.5 * x * (1 + erf(x / std::numbers::sqrt2)), false},
      {0.5 * x * (1 + tanh(slope * (x + 0.044715 * x * x * x))), true},
      {0.5 * x * (1 + tanh(slope * x * (1 + 0.044715 * x * x))), true},
  }};
  for (const auto& [form, by_tanh] : forms) {
    if (const Match found{form, y}) return ops::gelu(found[x], by_tanh);
  }
  return {};
}

Term recognize_silu(Term y) {
  static const Pattern x = any();
  static const Pattern form = x * sigmoid(x);
  const Match found{form, y};
  return found ? ops::silu(found[x]) : Term();
}

Term recognize_softmax(Term y) {
  static const Pattern x = any();
  static const Pattern peak = greatest(x);
  static const Pattern weights = exp(x - peak);
  static const Pattern total = sum(weights);
  static const Pattern form = weights / total;
  const Match found{form, y};
  if (!found) return {};
  const Integers& axes = axes_of(found[total]);
  return axes.size() == 1 && axes == axes_of(found[peak]) ? ops::softmax(found[x], axes.front()) : Term();
}

Term recognize_rms_norm(Term y) {
  static const Pattern x = any();
  static const Pattern share = any_number();
  static const Pattern epsilon = any_number();
  static const Pattern squares = sum(x * x);
  static const Pattern form = x / sqrt(squares * share + epsilon);
  const Match found{form, y};
  const auto axis = found ? first_averaged_axis(found[squares], found.number(share)) : std::nullopt;
  return axis ? ops::rms_norm(found[x], *axis, found.number(epsilon)) : Term();
}

Term recognize_layer_norm(Term y) {
  static const Pattern x = any();
  static const Pattern share = any_number();
  static const Pattern total = sum(x);
  static const Pattern form{"rms_norm", {x - total * share}};
  const Match found{form, y};
  if (!found) return {};
  const auto& norm = *y.made_by<ops::RmsNorm>();
  const bool is_centred = first_averaged_axis(found[total], found.number(share)) == norm.axis;
  return is_centred ? ops::layer_norm(found[x], norm.axis, norm.epsilon) : Term();
}

/// A formula's constants may have broadcast it to a larger shape.
template <Term (*Recognize)(Term)>
Term of_one_shape(Term y) {
  const Term composite = is_float(y.dtype()) ? Recognize(y) : Term();
  return composite && composite.type() == y.type() ? composite : Term();
}

}  // namespace

void recognize_composites(graph::Function& function) {
  rewrite(function,
          {&of_one_shape<recognize_gelu>, &of_one_shape<recognize_silu>, &of_one_shape<recognize_softmax>,
           &of_one_shape<recognize_rms_norm>, &of_one_shape<recognize_layer_norm>, &recognize_attention});
}

}  // namespace ingot::passes
