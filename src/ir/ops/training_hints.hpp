// Operators that annotate a model for training. Each returns its first operand unchanged.
// `passes::specialize` removes them, so no later pass or back end sees one.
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

/// Marks the output of a layer that was exported in training mode, such as dropout. The operands are its
/// values (in training, in inference). The program that a trainer returns uses the second operand.
struct IfTraining final : Define<IfTraining, TrainingHint> {
  static constexpr auto mnemonic = "if_training";

  Types infer(Inference& operands) const override;
};

/// Updates a running statistic, such as the mean of a batch norm. The operands are (x, statistic, sample),
/// and the statistic is a weight. Each time that a training step runs this node, the weight becomes
/// `statistic * momentum + sample * (1 - momentum)`.
struct TrackStatistic final : Define<TrackStatistic, TrainingHint> {
  static constexpr auto mnemonic = "track_statistic";
  double momentum;

  explicit TrackStatistic(double momentum = 0) : momentum(momentum) {}
  std::vector<Attribute> attributes() override { return {{"momentum", &momentum}}; }
  Types infer(Inference& operands) const override;
};

/// The identity function, with a gradient of zero.
struct StopGradient final : Define<StopGradient, TrainingHint> {
  static constexpr auto mnemonic = "stop_gradient";

  Types infer(Inference& operands) const override;
  Terms gradient(const Terms& /*operands*/, Term /*result*/, Term /*adjoint*/) const override { return {}; }
};

Term if_training(Term in_training, Term in_inference);
Term track_statistic(Term x, Term statistic, Term sample, double momentum);

}  // namespace ingot::ops
