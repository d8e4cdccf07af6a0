#include "transform/training/optimizers.hpp"

#include <cmath>

#include "ir/ops/elementwise.hpp"

namespace ingot::training {
namespace {

using graph::Term;
using graph::Terms;

void check(const SGD& sgd) {
  check_setting("momentum", sgd.momentum);
  if (sgd.nesterov && sgd.momentum == 0) fail("nesterov needs a momentum");
}

void check(const Adam& adam) {
  check_setting("epsilon", adam.epsilon);
  for (const double beta : {adam.beta1, adam.beta2}) {
    check_setting("a beta", beta);
    if (beta >= 1) fail("a beta is {}, and must be less than 1", beta);
  }
}

Term with_decay(Term gradient, Term weight, double decay) {
  return decay != 0 ? gradient + weight * decay : gradient;
}

/// Builds one step of SGD. `state` is (weight, velocity), or the weight alone if there is no momentum.
Terms advance(const SGD& sgd, const Schedule& schedule, const Terms& state, Term gradient) {
  const Term weight = state[0];
  gradient = with_decay(gradient, weight, sgd.weight_decay);
  if (sgd.momentum == 0) return {weight - gradient * schedule.learning_rate};
  const Term velocity = state[1] * sgd.momentum + gradient;
  const Term direction = sgd.nesterov ? gradient + velocity * sgd.momentum : velocity;
  return {weight - direction * schedule.learning_rate, velocity};
}

/// Builds one step of Adam. `state` is (weight, first moment, second moment).
Terms advance(const Adam& adam, const Schedule& schedule, const Terms& state, Term gradient) {
  Term weight = state[0];
  if (adam.decoupled_weight_decay) {
    weight = weight * (1 - schedule.learning_rate * adam.weight_decay);
  } else {
    gradient = with_decay(gradient, weight, adam.weight_decay);
  }
  const Term mean = state[1] * adam.beta1 + gradient * (1 - adam.beta1);
  const Term square = state[2] * adam.beta2 + gradient * gradient * (1 - adam.beta2);
  // The bias correction is 1 - beta^step. Without `expm1` it would lose most of its digits in the first
  // steps.
  const auto bias = [&](double beta) { return ops::negate(ops::expm1(schedule.step * std::log(beta))); };
  const Term scale = ops::sqrt(square * (1 / bias(adam.beta2))) + adam.epsilon;
  return {weight - mean * (schedule.learning_rate / bias(adam.beta1)) / scale, mean, square};
}

}  // namespace

void check_setting(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) fail("{} is {}, and must be finite and not negative", name, value);
}

void check_settings(const Optimizer& optimizer) {
  const auto check_all = [](const auto& settings) {
    check_setting("the learning rate", settings.learning_rate);
    check_setting("weight decay", settings.weight_decay);
    check(settings);
  };
  std::visit(check_all, optimizer);
}

std::size_t count_moments(const Optimizer& optimizer) {
  const Overloaded count{[](const SGD& sgd) { return sgd.momentum != 0 ? 1 : 0; },
                         [](const Adam&) { return 2; }};
  return std::visit(count, optimizer);
}

Terms update(const Optimizer& optimizer, const Schedule& schedule, const Terms& state, Term gradient) {
  const DType dtype = gradient.dtype();
  const Schedule in_dtype{ops::cast(schedule.learning_rate, dtype), ops::cast(schedule.step, dtype)};
  return std::visit([&](const auto& settings) { return advance(settings, in_dtype, state, gradient); },
                    optimizer);
}

}  // namespace ingot::training
