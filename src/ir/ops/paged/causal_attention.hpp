// The self-attention of a decoder, as an architecture writes it: without a cache. The pass `page_attention`
// (transform/paging/paging.hpp) gives it one.
#pragma once

#include "ir/ops/contraction/attention.hpp"

namespace ingot::ops {

/// The settings that the stateless and the paged attention of a decoder share.
struct CausalSettings {
  double scale = 1;
  /// The token at position `i` sees the keys `j` with `i - window < j <= i`, or all up to `i` if this is 0.
  std::int64_t window = 0;
  /// A scaled score `x` becomes `softcap * tanh(x / softcap)`, unless this is 0.
  double softcap = 0;

  std::vector<Attribute> attributes() {
    return {{"scale", &scale}, {"window", &window, window == 0}, {"softcap", &softcap, softcap == 0}};
  }
  /// Checks these settings and the query, which is the first operand, against keys in `groups` groups.
  void check(Inference& operands, const Dim& groups, const Dim& depth) const;
  /// Returns an `attention` with this scale and soft cap, whose mask may be the window.
  Attention as_attention() const;
  /// Returns the score of a key that the query sees, given their dot product.
  Val score(Val product) const;
};

/// Grouped-query self-attention over the tokens of one sequence.
///
///     query   [tokens, heads, depth]
///     key     [tokens, groups, depth]
///     value   [tokens, groups, width]
///     result  [tokens, heads, width]
///
/// Each `heads / groups` consecutive heads share a key and a value.
struct CausalAttention final : Define<CausalAttention, Composite> {
  static constexpr auto mnemonic = "causal_attention";
  CausalSettings settings;

  explicit CausalAttention(CausalSettings settings = {}) : settings(settings) {}
  std::vector<Attribute> attributes() override { return settings.attributes(); }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

Term causal_attention(Term query, Term key, Term value, const CausalSettings& settings);

}  // namespace ingot::ops
