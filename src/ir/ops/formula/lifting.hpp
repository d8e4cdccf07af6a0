// Lifts the scalar code of a formula's right side to operators on whole tensors, as JAX's `vmap` does. Each
// scalar becomes a tensor with one axis for each index that it depends on. For example, `a[i] * b[j]` becomes
// `multiply(reshape(a, [m, 1]), b)`, with the labels (i, j). An affine subscript becomes a `view`, any other
// subscript a gather, and an `if` a `select`.
#pragma once

#include <unordered_map>

#include "ir/ops/formula/index_ranges.hpp"
#include "ir/ops/formula/indexed.hpp"

namespace ingot::ops {

/// Reads one element. The operands are (tensor, subscripts...). The operator exists only in a formula's
/// scalar code, which is discarded after lifting.
struct Element final : Define<Element> {
  static constexpr auto mnemonic = "element";
  /// The access as it was written, for error messages.
  std::string text;

  explicit Element(std::string text) : text(std::move(text)) {}
  Types infer(Inference& operands) const override { return {{operands[0].dtype, {}}}; }
};

/// The symbols of scalar code whose values vary over the iteration space.
struct VaryingSymbols {
  Index indices;
  /// The symbols that `read_dim` nodes define, and the scalar that each one reads.
  std::vector<Dim> symbols{};
  std::vector<graph::Value*> scalars{};

  /// Records the node's symbol, if the node is a `read_dim`.
  void note(const graph::Node& node);
  /// Whether any of `dims` mentions a varying symbol.
  bool occur_in(const std::vector<Dim>& dims) const;
};

/// The subscript of an `element` along an axis, if it is affine in the indices.
std::optional<Subscript> affine_subscript(Term element, std::int64_t axis, const VaryingSymbols& variables);

class Lifter {
 public:
  /// Every outer value that `code` uses must be in scope for `builder`.
  Lifter(graph::Builder& builder, VaryingSymbols variables, const IndexSpace& space,
         const graph::Block& code);

  /// Whether a term is made by the code that is being lifted.
  bool is_inside(Term term) const;
  /// Lifts `scalar`, and only the nodes that it depends on.
  Indexed lift(Term scalar);

 private:
  using Lifted = std::vector<Indexed>;

  void enter(const graph::Block& block);
  const Lifted& lift_node(const graph::Node& node);
  Lifted lift_all(const std::vector<graph::Value*>& values);
  Lifted lift_block(const graph::Block& block, const Lifted& arguments);
  Lifted lift_branches(const graph::Node& node);
  Lifted lift_call(const graph::Node& node);
  Indexed lift_operator(const graph::Node& node);
  Indexed lift_element(Term element);
  Indexed lift_dim(const Dim& dim);
  Indexed lift_atom(const Atom& atom);

  graph::Builder& builder_;
  VaryingSymbols variables_;
  const IndexSpace& space_;
  std::vector<const graph::Block*> blocks_;
  std::unordered_map<const graph::Node*, Lifted> results_;
  std::unordered_map<const graph::Value*, Indexed> arguments_;
};

}  // namespace ingot::ops
