// The discrete Fourier transform, in O(n log n) for any length.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// Transforms each row of floats [rows, length, parts], where `parts` is 1 for real numbers and 2 for complex
/// ones. The result is the first `bins` frequencies, as [rows, bins, 2]. It is computed in f64, and rounded
/// once.
struct Fourier final : Define<Fourier, Irregular> {
  static constexpr auto mnemonic = "fourier";
  Dim bins;
  /// The inverse transform divides by the length.
  bool inverse;

  explicit Fourier(Dim bins = 0, bool inverse = false) : bins(std::move(bins)), inverse(inverse) {}
  std::vector<Attribute> attributes() override { return {{"bins", &bins}, {"inverse", &inverse, !inverse}}; }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& operands) const override { return operands[0].shape[1]; }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

Term fourier(Term x, Dim bins, bool inverse = false);

}  // namespace ingot::ops
