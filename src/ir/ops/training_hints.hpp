// Operators that tell training what a model means. Each gives its first operand unchanged, and
// `passes::specialize` removes it, so no pass or back end sees one.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

class TrainingHint : public Composite {
 public:
  Terms lower(const Terms& operands) const override { return {operands[0]}; }
  Terms gradient(const Terms& /*operands*/, Term /*result*/, Term adjoint) const override {
    return {adjoint};
  }
};

/// (in training, in inference). It ends a layer that was exported in training mode, such as dropout. The
/// program that a trainer hands back has the second operand in its place.
struct IfTraining final : Define<IfTraining, TrainingHint> {
  static constexpr auto mnemonic = "if_training";

  Types infer(Inference& operands) const override;
};

/// (x, statistic, sample), where the statistic is a weight, such as the running mean of a batch norm. Each
/// time that a training step runs this node, the weight becomes `statistic * momentum + sample * (1 -
/// momentum)`.
struct TrackStatistic final : Define<TrackStatistic, TrainingHint> {
  static constexpr auto mnemonic = "track_statistic";
  double momentum;

  explicit TrackStatistic(double momentum = 0) : momentum(momentum) {}
  std::vector<Attribute> attributes() override { return {{"momentum", &momentum}}; }
  Types infer(Inference& operands) const override;
};

/// No gradient passes through it.
struct StopGradient final : Define<StopGradient, TrainingHint> {
  static constexpr auto mnemonic = "stop_gradient";

  Types infer(Inference& operands) const override;
  Terms gradient(const Terms& /*operands*/, Term /*result*/, Term /*adjoint*/) const override { return {}; }
};

Term if_training(Term in_training, Term in_inference);
Term track_statistic(Term x, Term statistic, Term sample, double momentum);

}  // namespace ingot::ops
