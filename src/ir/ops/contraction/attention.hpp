// Scaled dot-product attention, as one operator.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// `softmax(select(keep, capped(scale * query · keyᵀ), fill) + bias) · value`, the softmax being over the
/// keys.
///
///     query       [batch..., queries, depth]
///     key         [batch..., keys, depth]
///     value       [batch..., keys, width]
///     keep, bias  broadcast to [batch..., queries, keys]; splats of true and 0 where there are none
///
/// All five have one rank. Batch axes broadcast as in `matmul`, so grouped heads are a query of
/// [b, groups, heads, ...] against a key and a value of [b, groups, 1, ...].
///
/// The result has the query's dtype. The key and the value have that too, or are narrow floats that widen to
/// it, as an f16 cache does for an f32 query. The bias may be any float with the same arithmetic dtype.
struct Attention final : Define<Attention, Composite> {
  static constexpr auto mnemonic = "attention";
  enum Operand : std::uint8_t { query, key, value, keep, bias };

  double scale = 1;
  /// `capped(x)` is `softcap * tanh(x / softcap)`, or `x` if this is 0.
  double softcap = 0;
  double fill = 0;
  /// Query `i` sees only the keys `j <= i + keys - queries`. The other scores are -inf.
  bool causal = false;
  /// Whether a row whose scores are all -inf becomes zeros. Plain softmax returns NaN there.
  bool zeroes_empty_rows = false;
  /// Whether every row for which softmax returns NaN becomes zeros, as under an exporter's `IsNaN` guard.
  bool zeroes_nan_rows = false;

  std::vector<Attribute> attributes() override {
    return {{"scale", &scale},
            {"softcap", &softcap, softcap == 0},
            {"fill", &fill},
            {"causal", &causal},
            {"zeroes_empty_rows", &zeroes_empty_rows},
            {"zeroes_nan_rows", &zeroes_nan_rows, !zeroes_nan_rows}};
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;

  /// Returns a score before causal masking, given `product`, which is query · keyᵀ. `Value` is `Term` for
  /// whole tensors, or `Val` in a kernel. The bias is a callback, so that a kernel loads it only when it is
  /// added.
  template <class Value>
  Value score(Value is_kept, Value product, std::type_identity_t<FunctionRef<Value()>> get_bias) const;
  /// Returns the last key that the query at `position` sees. It is negative if the query sees none.
  Dim last_visible_key(const Dim& position, const Dim& queries, const Dim& keys) const {
    return causal ? position + keys - queries : keys - 1;
  }

  // The steps that the CPU's and the GPU's kernels share.
  /// Returns the factor for a row's weighted sums: the reciprocal of its total weight, or 0 for a row that
  /// must be zeroed.
  Val normalizer(Val total, Val has_no_keys) const;
  Val normalized(Val sum, Val normalizer) const;
};

/// Whether a mask or a bias of this shape varies with both the query and the key, and may be too large to
/// stay in cache. The compiler avoids storing such a tensor.
bool is_large_mask(const Shape& shape);

/// `keep` and `bias` may be null terms, and any operand may omit leading axes.
Term attention(const Attention& how, Term query, Term key, Term value, Term keep = {}, Term bias = {});

}  // namespace ingot::ops
