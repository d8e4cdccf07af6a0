#pragma once

#include "ir/ops/control.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// Builds blocks again, with their values and symbols replaced. Types are inferred afresh, so shape
/// arithmetic folds, settled branches go, and requirements that now fail are errors. What has no replacement
/// stands for itself.
class Copier {
 public:
  Copier(graph::Builder& builder, ops::FreshSymbols& symbols) : builder_(builder), symbols_(symbols) {}
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  virtual ~Copier() = default;

  /// Those of `symbols` that are dims of the block's arguments become the dims of `arguments`.
  Terms copy_block(const graph::Block& block, const Terms& arguments, const std::vector<Dim>& symbols = {});
  /// Gives `copy`, which the builder builds, the inputs and outputs of `source`.
  void copy_function(const graph::Function& source, graph::Function& copy);

  void replace(const graph::Value* value, Term term) { values_[value] = term; }
  void replace(const Dim& symbol, const Dim& dim) { dims_[symbol.name()] = dim; }
  Term image(graph::Value* value) const;
  Terms images(const std::vector<graph::Value*>& values) const;
  Dim image(const Dim& dim) const;

 protected:
  /// Gives the copies of a node's results, from those of its operands.
  virtual Terms copy_node(const graph::Node& node, const Terms& operands);
  /// Copies a node, and makes the copy stand for it.
  void copy(const graph::Node& node);
  void require(const std::vector<graph::Requirement>& requirements);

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

}  // namespace ingot::passes
