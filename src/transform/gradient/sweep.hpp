// Reverse-mode differentiation without objects. Adjoints are SSA values, and the reverse of a branch or a
// loop is a branch or a loop.
#pragma once

#include "transform/gradient/lifting.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::gradient {

/// Thrown for an operator that cannot be differentiated. It is no `Error`, since `ops::branch` would take
/// that for a branch that is never meant to run.
struct MissingRule {
  std::string message;
};

/// The adjoints of values of the source program, while one block is swept. One that is missing is zero.
class Adjoints {
 public:
  void add(graph::Value* value, Term adjoint);
  /// No term if there is none.
  Term take(const graph::Value* value);
  /// In the order in which they were first added.
  std::vector<std::pair<graph::Value*, Term>> take_all();

 private:
  std::unordered_map<const graph::Value*, Term> sums_;
  Values order_;
};

/// The row of a stack that a turn made.
Term row(Term stack, const Dim& turn);

/// Copies a program, and builds the reverse of what it has copied.
class Sweeper : public passes::Copier {
 public:
  Sweeper(graph::Builder& builder, ops::FreshSymbols& symbols, const Activity& activity)
      : Copier(builder, symbols), activity_(activity) {}

  /// Copies a block so that its nodes can then be swept.
  Terms record(const graph::Block& block, const Terms& arguments, const std::vector<Dim>& symbols = {});
  /// Turns the adjoints of a node's results into those of its operands and of what its regions capture.
  void sweep(const graph::Node& node, Adjoints& adjoints);
  void sweep(const graph::Block& block, Adjoints& adjoints);

  /// Adds to a value's adjoint, if it is active and there is a term.
  void send(Adjoints& adjoints, graph::Value* value, Term adjoint) const;
  Term take_or_zeros(Adjoints& adjoints, graph::Value* value) const;

 protected:
  Terms copy_node(const graph::Node& node, const Terms& operands) override;
  const Activity& activity() const { return activity_; }

 private:
  /// What a loop leaves for its reverse: the values with which its turns began, but for the condition.
  struct History {
    Dim turns;
    Terms stacks;
    /// In place of stacks, if shapes change.
    Term list;
  };

  /// A loop's reading of some rows of a tensor from outside.
  struct Lookup {
    const graph::Node* node;
    std::int64_t axis;
  };

  Values active(Values values) const;
  void sweep_operator(const graph::Node& node, Term adjoint, Adjoints& adjoints);
  void sweep_branches(const graph::Node& node, const Terms& seeds, Adjoints& adjoints);

  // In loops.cpp.
  Terms record_loop(const graph::Node& node, const Terms& operands);
  Terms record_changing_loop(const graph::Node& node, const Terms& operands);
  /// The values with which the last turn in the list began, and then the rest of the list.
  Terms take_latest(const graph::Node& node, Term list);
  void sweep_loop(const graph::Node& node, const Terms& seeds, Adjoints& adjoints);
  std::vector<Lookup> lookups_in(const graph::Block& body, const Values& outer) const;
  Term positions_of(const Lookup& lookup) const;

  const Activity& activity_;
  /// The blocks that are being recorded.
  std::unordered_set<const graph::Block*> recording_;
  std::unordered_map<const graph::Node*, History> histories_;
};

}  // namespace ingot::gradient
