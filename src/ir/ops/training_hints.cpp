#include "ir/ops/training_hints.hpp"

namespace ingot::ops {
namespace {

void require_same_shape(Inference& operands, const TensorType& left, const TensorType& right,
                        std::string_view otherwise) {
  operands.expect(left.rank() == right.rank(), otherwise);
  for (std::size_t axis = 0; axis < left.rank(); ++axis)
    operands.require_equal(left.shape[axis], right.shape[axis], otherwise);
}

}  // namespace

Types IfTraining::infer(Inference& operands) const {
  operands.expect_operands(2);
  operands.expect_one_dtype();
  require_same_shape(operands, operands[0], operands[1], "the two modes give different shapes");
  return {operands[0]};
}

Types TrackStatistic::infer(Inference& operands) const {
  operands.expect_operands(3);
  operands.expect(momentum == 0 || is_float(operands[1].dtype), "only a statistic of floats has a momentum");
  require_same_shape(operands, operands[1], operands[2], "the sample does not fit the statistic");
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
