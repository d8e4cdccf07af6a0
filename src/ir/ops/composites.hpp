// Softmax, normalizations and activation functions. Each is a composite: it is defined by its lowering to
// simpler operators, and stays one node until then, so that passes and back ends can recognize it.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

struct Softmax final : Define<Softmax, Composite> {
  static constexpr auto mnemonic = "softmax";
  std::int64_t axis;

  explicit Softmax(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Normalizes to mean 0 and variance 1 over the axes from `axis` on. Scale and bias are separate operators.
struct LayerNorm final : Define<LayerNorm, Composite> {
  static constexpr auto mnemonic = "layer_norm";
  std::int64_t axis;
  double epsilon;

  explicit LayerNorm(std::int64_t axis = 0, double epsilon = 1e-5) : axis(axis), epsilon(epsilon) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}, {"epsilon", &epsilon}}; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Normalizes to a mean square of 1 over the axes from `axis` on.
struct RmsNorm final : Define<RmsNorm, Composite> {
  static constexpr auto mnemonic = "rms_norm";
  std::int64_t axis;
  double epsilon;

  explicit RmsNorm(std::int64_t axis = 0, double epsilon = 1e-5) : axis(axis), epsilon(epsilon) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}, {"epsilon", &epsilon}}; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Batch normalization with given statistics. The operands are (x, scale, bias, mean, variance), and the last
/// four are vectors along `axis`.
struct BatchNorm final : Define<BatchNorm, Composite> {
  static constexpr auto mnemonic = "batch_norm";
  std::int64_t axis;
  double epsilon;

  explicit BatchNorm(std::int64_t axis = 0, double epsilon = 1e-5) : axis(axis), epsilon(epsilon) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}, {"epsilon", &epsilon}}; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// The Gaussian error linear unit. `by_tanh` selects the tanh approximation in place of the exact erf
/// formula.
struct Gelu final : Define<Gelu, Composite> {
  static constexpr auto mnemonic = "gelu";
  bool by_tanh;

  explicit Gelu(bool by_tanh = false) : by_tanh(by_tanh) {}
  std::vector<Attribute> attributes() override { return {{"by_tanh", &by_tanh}}; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// `x * sigmoid(x)`.
struct Silu final : Define<Silu, Composite> {
  static constexpr auto mnemonic = "silu";

  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

Term softmax(Term x, std::int64_t axis);
Term layer_norm(Term x, std::int64_t axis, double epsilon);
Term rms_norm(Term x, std::int64_t axis, double epsilon);
Term batch_norm(Term x, Term scale, Term bias, Term mean, Term variance, std::int64_t axis, double epsilon);
Term gelu(Term x, bool by_tanh = false);
Term silu(Term x);

}  // namespace ingot::ops
