#pragma once

#include <concepts>

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// A value, with the builder that adds what is computed from it. A default term is no value, and is false.
/// The functions in ops/ take and return terms, so lowerings read like NumPy and patterns like their trees.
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

  /// The operator that made this, if it is a `Kind`.
  template <class Kind>
  const Kind* made_by() const {
    return value_->producer() != nullptr ? value_->producer()->as<Kind>() : nullptr;
  }
  /// Of the node that made this.
  Term operand(std::size_t index) const { return {*builder_, value_->producer()->operand(index)}; }
  std::vector<Term> operands() const;
  bool has_one_use() const { return value_->uses().size() == 1; }

 private:
  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

using Terms = std::vector<Term>;

/// Adds nodes at one place in a block. It infers their types, notes what those leave to be checked at run
/// time, and folds what it can.
class Builder {
 public:
  /// Builds at the end of a block.
  explicit Builder(Block& block) : block_(&block), before_(block.nodes().end()) {}
  /// Builds just before a node, and with its origins.
  explicit Builder(Node& node) : origins(node.origins), block_(&node.block()), before_(node.position()) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// The one result of an operator, which may fold to something else.
  Term add(const Op& op, const Terms& operands = {});
  template <std::derived_from<Operator> Kind>
  Term add(Kind op, const Terms& operands = {}) {
    return add(std::make_shared<const Kind>(std::move(op)), operands);
  }

  /// Adds exactly this node.
  Node& insert(Op op, const Terms& operands, Regions regions = {});

  /// Builds a region: `body` gets its arguments, builds with this same builder, and returns its results.
  std::unique_ptr<Block> region(const std::vector<TensorType>& arguments,
                                FunctionRef<Terms(const Terms&)> body);
  /// Ends the block.
  void yield(const Terms& results);

  /// An error now if it is false, and at run time if it turns out to be.
  void require_equal(const Dim& left, const Dim& right, const std::string& otherwise);
  void require_at_most(const Dim& left, const Dim& right, const std::string& otherwise);

  Term term(Value* value) { return {*this, value}; }
  Terms terms(const std::vector<Value*>& values);
  Block& block() const { return *block_; }

  /// Given to each new node.
  Origins origins;

 private:
  std::vector<TensorType> infer(const Operator& op, const Terms& operands, const Regions& regions);
  Node& append(Op op, const Terms& operands, const std::vector<TensorType>& results, Regions regions);
  void note(Requirement requirement);

  Block* block_;
  std::list<Node>::iterator before_;
  int depth_ = 0;
};

}  // namespace ingot::graph
