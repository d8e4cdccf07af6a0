// The proof that a decoder treats its tokens independently, outside its attention.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// The axis of a tensor that runs over tokens. Its extent is `tokens * per_token`, and each token owns
/// `per_token` consecutive indices.
struct TokenAxis {
  std::int64_t axis;
  /// The number of all of a step's tokens, or of the wanted ones.
  Dim tokens;
  std::int64_t per_token;

  friend bool operator==(const TokenAxis&, const TokenAxis&) = default;
};

/// Analyses a function of `(tokens: i32[n], positions: i32[n], wanted: i32[m], weights...)`.
class TokenAxes {
 public:
  explicit TokenAxes(const graph::Function& decoder);

  /// Returns nullopt unless the shape has exactly one axis that depends on `n` or `m`, and its extent is a
  /// constant multiple of one of them.
  std::optional<TokenAxis> of(const Shape& shape) const;
  /// Whether a node is a gather of the wanted tokens.
  bool selects_wanted(const graph::Node& node) const;
  /// Throws unless the node is a `causal_attention` of the step's tokens, selects the wanted tokens, or
  /// computes each token's elements from that token's alone, in the same way for any step.
  void check(const graph::Node& node) const;

 private:
  bool varies(const Dim& dim) const;
  bool varies(const Shape& shape) const;
  bool involves_tokens(const graph::Node& node) const;
  /// Returns what is wrong with a node, or an empty string.
  std::string_view fault_of(const graph::Node& node) const;
  std::string_view fault_in_lowering(const graph::Node& node) const;
  std::string_view fault_in_reads(const graph::Node& node, const TokenAxis& result) const;

  const graph::Value* wanted_;
  Dim all_tokens_;
  Dim wanted_tokens_;
};

}  // namespace ingot::passes
