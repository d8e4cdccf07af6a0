#include "ir/ops/training_hints.hpp"

namespace ingot::ops {

Types IfTraining::infer(Inference& operands) const {
  operands.expect_operands(2);
  operands.expect_one_dtype();
  operands.require_same_shape(operands[0].shape, operands[1].shape, "the two modes give different shapes");
  return {operands[0]};
}

Types TrackStatistic::infer(Inference& operands) const {
  operands.expect_operands(3);
  operands.expect(momentum == 0 || is_float(operands[1].dtype), "only a statistic of floats has a momentum");
  operands.require_same_shape(operands[1].shape, operands[2].shape, "the sample does not fit the statistic");
  return {operands[0]};
}

Types StopGradient::infer(Inference& operands) const {
  operands.expect_operands(1);
  return {operands[0]};
}

Term if_training(Term in_training, Term in_inference) {
  return in_training.builder().add(IfTraining(), {in_training, in_inference});
}

Term track_statistic(Term x, Term statistic, Term sample, double momentum) {
  return x.builder().add(TrackStatistic(momentum), {x, statistic, sample});
}

}  // namespace ingot::ops
