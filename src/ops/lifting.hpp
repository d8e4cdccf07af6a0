// Lifts the scalar code of a formula's right side to operators on whole tensors.
#pragma once

#include <unordered_map>

#include "ops/index_ranges.hpp"
#include "ops/indexed.hpp"

namespace ingot::ops {

/// (tensor, subscripts...). It exists only in scalar code, which no program keeps.
struct Element final : Define<Element> {
  static constexpr auto mnemonic = "element";
  /// For messages.
  std::string text;

  explicit Element(std::string text) : text(std::move(text)) {}
  Types infer(Inference& operands) const override { return {{operands[0].dtype, {}}}; }
};

/// The subscript of an `element` along an axis, if it is affine in `indices`.
std::optional<Subscript> affine_subscript(Term element, std::int64_t axis, const Index& indices);

class Lifter {
 public:
  /// `indices` are the symbols that stand for the indices in `code`. All else that it uses, `builder` can
  /// see.
  Lifter(graph::Builder& builder, const Index& indices, const IndexSpace& space, const graph::Block& code);

  /// Whether a term is made by the code that is being lifted.
  bool is_inside(Term term) const;
  /// Builds only what `scalar` needs.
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
  const Index& indices_;
  const IndexSpace& space_;
  std::vector<const graph::Block*> blocks_;
  std::unordered_map<const graph::Node*, Lifted> results_;
  std::unordered_map<const graph::Value*, Indexed> arguments_;
};

bool mentions_any(const std::vector<Dim>& dims, const Index& symbols);

}  // namespace ingot::ops
