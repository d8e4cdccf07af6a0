// The primitives of a counter-based random generator with splittable keys, as in JAX. A key is a u64 scalar,
// and every random number is a pure function of a key and a position.
// frontend/lowerings/math/distributions.hpp builds the distributions from these.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Returns a key that differs between nodes, between the iterations of a loop, between calls and between
/// runs. `passes::split_random_keys` runs before any other pass, and leaves at most one node of each kind, at
/// the start of the function. From then on the operator is pure: it returns the key of the run.
struct RandomKey final : Define<RandomKey, Generator> {
  static constexpr auto mnemonic = "random_key";
  /// Whether the key is for a node that has a seed of its own, which it folds into the key. Every process
  /// gets the same sequence of these keys, and nodes that run in the same iteration get the same key.
  bool repeatable;

  explicit RandomKey(bool repeatable = false) : repeatable(repeatable) {}
  std::vector<Attribute> attributes() override { return {{"repeatable", &repeatable, !repeatable}}; }
  Types infer(Inference& operands) const override;
  Val element(kernel::Builder& code, const Index& index) const override;

  /// The symbol through which a kernel receives the key's bits.
  Dim symbol() const;
};

/// Hashes two u64s, (key, counter), into a third, which serves as a new key or as 64 random bits. For one
/// key, the counters 0, 1, 2, ... produce the outputs of a SplitMix64 generator.
struct FoldIn final : Define<FoldIn, Elementwise> {
  static constexpr auto mnemonic = "fold_in";

  Types infer(Inference& operands) const override;
  Val scalar(const std::vector<Val>& operands) const override;
  bool is_costly() const override { return true; }
  Terms gradient(const Terms& /*operands*/, Term /*result*/, Term /*adjoint*/) const override { return {}; }
};

/// `counter` may have any integer dtype.
Term fold_in(Term key, Term counter);
Term fold_in(Term key, const Dim& counter);

}  // namespace ingot::ops
