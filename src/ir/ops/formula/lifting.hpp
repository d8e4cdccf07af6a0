// Lifts the scalar code of a formula's right side to operators on whole tensors.
#pragma once

#include <unordered_map>

#include "ir/ops/formula/index_ranges.hpp"
#include "ir/ops/formula/indexed.hpp"

namespace ingot::ops {

/// (tensor, subscripts...). It exists only in scalar code, which no program keeps.
struct Element final : Define<Element> {
  static constexpr auto mnemonic = "element";
  /// For messages.
  std::string text;

  explicit Element(std::string text) : text(std::move(text)) {}
  Types infer(Inference& operands) const override { return {{operands[0].dtype, {}}}; }
};

/// The symbols of scalar code that differ from point to point.
struct Variables {
  Index indices;
  /// Those that `read_dim` gives the value of a scalar, and those scalars.
  std::vector<Dim> symbols{};
  std::vector<graph::Value*> scalars{};

  /// Notes the symbol that a node reads, if it does.
  void note(const graph::Node& node);
  bool are_in(const std::vector<Dim>& dims) const;
};

/// The subscript of an `element` along an axis, if it is affine in the indices.
std::optional<Subscript> affine_subscript(Term element, std::int64_t axis, const Variables& variables);

class Lifter {
 public:
  /// Whatever `code` uses from outside itself, `builder` can see.
  Lifter(graph::Builder& builder, Variables variables, const IndexSpace& space, const graph::Block& code);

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
  Variables variables_;
  const IndexSpace& space_;
  std::vector<const graph::Block*> blocks_;
  std::unordered_map<const graph::Node*, Lifted> results_;
  std::unordered_map<const graph::Value*, Indexed> arguments_;
};

}  // namespace ingot::ops
