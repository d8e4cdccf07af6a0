#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// `softmax(select(keep, scale * query · keyᵀ, fill) + bias) · value`, the softmax being over the keys.
///
///     query       [batch..., queries, depth]
///     key         [batch..., keys, depth]
///     value       [batch..., keys, width]
///     keep, bias  broadcast to [batch..., queries, keys]; splats of true and 0 where there are none
///
/// All five have one rank, and all but the boolean `keep` one dtype. Batch axes broadcast as in `matmul`, so
/// grouped heads are a query of [b, groups, heads, ...] against a key and a value of [b, groups, 1, ...].
struct Attention final : Define<Attention, Composite> {
  static constexpr auto mnemonic = "attention";
  enum Operand : std::uint8_t { query, key, value, keep, bias };

  double scale = 1;
  double fill = 0;
  /// Query `i` sees only the keys `j <= i + keys - queries`. The other scores are -inf.
  bool causal = false;
  /// A row whose scores are all -inf gives zeros, where softmax gives NaN.
  bool zeroes_empty_rows = false;
  /// So does every other row for which softmax gives NaN, as under an exporter's `IsNaN` guard.
  bool zeroes_nan_rows = false;

  std::vector<Attribute> attributes() override {
    return {{"scale", &scale},
            {"fill", &fill},
            {"causal", &causal},
            {"zeroes_empty_rows", &zeroes_empty_rows},
            {"zeroes_nan_rows", &zeroes_nan_rows, !zeroes_nan_rows}};
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;

  // The steps that the CPU's and the GPU's kernels share.
  /// What a row's weighted sums are multiplied by, given its total weight. It is 0 for a row that gives
  /// zeros.
  Val normalizer(Val total, Val has_no_keys) const;
  Val normalized(Val sum, Val normalizer) const;
};

/// `keep` and `bias` may be no term, and any operand may lack leading axes.
Term attention(const Attention& how, Term query, Term key, Term value, Term keep = {}, Term bias = {});

}  // namespace ingot::ops
