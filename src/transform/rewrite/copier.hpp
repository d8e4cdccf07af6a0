// Clones Graph IR while remapping its values and symbols, as MLIR does with an IRMapping. A pass that
// rebuilds a whole function, such as specialization or partial evaluation, derives from `Copier` and
// overrides `copy_node`.
#pragma once

#include "ir/ops/control.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// Rebuilds blocks node by node. Types are inferred again, so shape arithmetic folds, a branch whose
/// condition is now known disappears, and a requirement that now fails is an error.
class Copier {
 public:
  Copier(graph::Builder& builder, ops::FreshSymbols& symbols) : builder_(builder), symbols_(symbols) {}
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  virtual ~Copier() = default;

  /// Copies a block's nodes to the builder's position, and returns the copies of its results. Each of
  /// `symbols` that is a dim of one of the block's arguments is mapped to the same dim of `arguments`.
  Terms copy_block(const graph::Block& block, const Terms& arguments, const std::vector<Dim>& symbols = {});
  /// Copies the inputs, body and outputs of `source`. The builder must point into the body of `copy`. An
  /// input that already has a replacement is left out.
  void copy_function(const graph::Function& source, graph::Function& copy);

  void replace(const graph::Value* value, Term term) { values_[value] = term; }
  void replace(const Dim& symbol, const Dim& dim) { dims_[symbol.name()] = dim; }
  /// Return what a value or a dim maps to. One that has no replacement maps to itself.
  Term remapped(graph::Value* value) const;
  Terms remapped(const std::vector<graph::Value*>& values) const;
  Dim remapped(const Dim& dim) const;
  Shape remapped(const Shape& shape) const;

 protected:
  /// Builds the copies of a node's results, given the copies of its operands.
  virtual Terms copy_node(const graph::Node& node, const Terms& operands);
  /// Copies a node, and maps its results to their copies.
  void copy(const graph::Node& node);
  /// Requires the same conditions of the remapped dims.
  void require(const std::vector<graph::Requirement>& requirements);

  /// Builds the body of a region, given the region's number and its arguments.
  using RegionBody = FunctionRef<Terms(std::size_t, const Terms&)>;
  /// Builds an `if` or a `match`, whichever `node` is, on the operand `choice`.
  Terms build_branches(const graph::Node& node, Term choice, RegionBody body) const;
  /// Builds closures of these types. If they are recursive, each region's first arguments are the closures.
  Terms build_closures(const ops::Types& types, bool recursive, RegionBody body) const;

  graph::Builder& builder() const { return builder_; }
  ops::FreshSymbols& symbols() const { return symbols_; }

 private:
  void define(const std::vector<graph::Value*>& values, const Terms& copies, const std::vector<Dim>& symbols);
  Terms copy_loop(const graph::Node& node, const ops::Loop& loop, Terms operands);
  Terms copy_on_objects(const graph::Node& node, const Terms& operands);

  graph::Builder& builder_;
  ops::FreshSymbols& symbols_;
  std::unordered_map<std::string, Dim> dims_;
  std::unordered_map<const graph::Value*, Term> values_;
};

/// Returns a copy of a function. `Kind` is the copier, and `arguments` follow its constructor's first two.
template <class Kind = Copier>
graph::Function copy_of(const graph::Function& source, auto&... arguments) {
  graph::Function copy;
  graph::Builder builder(*copy.body);
  ops::FreshSymbols symbols(copy);
  Kind(builder, symbols, arguments...).copy_function(source, copy);
  return copy;
}

}  // namespace ingot::passes
