// Prefix scans (`cumulative_sum` and the like) and scatters. Both combine elements in a fixed order.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// log(exp(a) + exp(b)), without overflow.
extern const Combiner log_adding;

/// An inclusive scan along `axis`: `cumulative_sum`, `cumulative_product` or `cumulative_log_sum_exp`.
struct Cumulate final : Define<Cumulate, Irregular> {
  std::string mnemonic;
  const Combiner& how;
  std::int64_t axis;

  explicit Cumulate(const Combiner& how, std::int64_t axis = 0);
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& operands) const override;
  bool can_work_in_place() const override { return true; }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// The inverse of `gather_along`, like ONNX's ScatterElements. The operands are (data, positions, updates),
/// all of one rank. The result starts as the data, and then, for example along axis 1,
/// `y[i, positions[i, j]] = updates[i, j]`. The positions broadcast. Updates are applied in order: with
/// `scatter` the last one wins, while `scatter_sum` and the like combine them with the data.
struct Scatter final : Define<Scatter, Irregular> {
  std::string mnemonic;
  const Combiner* how;
  std::int64_t axis;
  /// Whether a negative position counts from the end. Otherwise it is out of range.
  bool wraps;
  /// Whether the sum uses Kahan summation. The axis after `axis` then has extent 2 in the data, for each
  /// total and its rounding error, and 1 in the updates.
  bool compensated = false;

  explicit Scatter(const Combiner* how = nullptr, std::int64_t axis = 0, bool wraps = true);
  std::vector<Attribute> attributes() override {
    return {{"axis", &axis}, {"wraps", &wraps, wraps}, {"compensated", &compensated, !compensated}};
  }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& operands) const override;
  bool can_work_in_place() const override { return true; }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

Term cumulate(const Combiner& how, Term x, std::int64_t axis);
Term scatter(Term data, Term positions, Term updates, std::int64_t axis, const Combiner* how = nullptr,
             bool wraps = true);

}  // namespace ingot::ops
