// The builder of Graph IR, and `Term`, the handle with which importers, lowerings and passes write
// expressions.
#pragma once

#include <concepts>

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// A value, paired with the builder that receives the nodes computed from it. A default-constructed term is
/// null and converts to false. The functions in ops/ take and return terms, so lowerings read like NumPy and
/// patterns like expression trees.
class Term {
 public:
  Term() = default;
  Term(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  Builder& builder() const { return *builder_; }
  Value* value() const { return value_; }

  const TensorType& type() const { return value_->type(); }
  DType dtype() const { return value_->dtype(); }
  const Shape& shape() const { return value_->shape(); }
  std::int64_t rank() const { return std::ssize(shape()); }
  /// Negative axes count from the end.
  const Dim& dim(std::int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }

  /// Returns the operator that produced this value if it is a `Kind`, and null otherwise.
  template <class Kind>
  const Kind* made_by() const {
    return value_->producer() != nullptr ? value_->producer()->as<Kind>() : nullptr;
  }
  /// Returns an operand of the node that produced this value.
  Term operand(std::size_t index) const { return {*builder_, value_->producer()->operand(index)}; }
  std::vector<Term> operands() const;
  bool has_one_use() const { return value_->uses().size() == 1; }

 private:
  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

using Terms = std::vector<Term>;

/// Adds nodes at an insertion point in a block. The builder infers their types, records the shape conditions
/// that must be checked at run time, and folds what it can.
class Builder {
 public:
  /// Builds at the end of a block.
  explicit Builder(Block& block) : block_(&block), before_(block.nodes().end()) {}
  /// Builds just before `node`. New nodes inherit its origins.
  explicit Builder(Node& node) : origins(node.origins), block_(&node.block()), before_(node.position()) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Applies an operator that has one result. If the operator folds, returns the simpler term instead.
  Term add(const Op& op, const Terms& operands = {});
  template <std::derived_from<Operator> Kind>
  Term add(Kind op, const Terms& operands = {}) {
    return add(std::make_shared<const Kind>(std::move(op)), operands);
  }

  /// Adds exactly this node, without folding.
  Node& insert(Op op, const Terms& operands, Regions regions = {});

  /// Builds a region: `body` gets its arguments, builds with this same builder, and returns its results.
  std::unique_ptr<Block> region(const std::vector<TensorType>& arguments,
                                FunctionRef<Terms(const Terms&)> body);
  /// Ends the block.
  void yield(const Terms& results);

  /// Require a condition on dims. If it is provably false these throw `otherwise`, and if it is undecided
  /// they add a run-time check.
  void require_equal(const Dim& left, const Dim& right, const std::string& otherwise);
  void require_at_most(const Dim& left, const Dim& right, const std::string& otherwise);

  Term term(Value* value) { return {*this, value}; }
  Terms terms(const std::vector<Value*>& values);
  Block& block() const { return *block_; }

  /// The origins that each new node gets.
  Origins origins;

 private:
  std::vector<TensorType> infer(const Operator& op, const Terms& operands, const Regions& regions);
  Node& append(Op op, const Terms& operands, const std::vector<TensorType>& results, Regions regions);
  void add_requirement(Requirement requirement);

  Block* block_;
  std::list<Node>::iterator before_;
  int depth_ = 0;
};

}  // namespace ingot::graph
