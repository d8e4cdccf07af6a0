// The reverse sweep, also called the reverse pass or backpropagation, for code without active objects.
// Adjoints are SSA values, and the reverse of a branch or a loop is a branch or a loop.
//
//   forward:  y = a * b;  z = y + a
//   reverse:  dy = dz;  da = dz + dy * b;  db = dy * a
#pragma once

#include "transform/gradient/lifting.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::gradient {

/// Thrown for an operator that cannot be differentiated. It does not derive from `Error`, since `ops::branch`
/// would catch that and assume that the branch is never meant to run.
struct MissingRule {
  std::string message;
};

/// The adjoints of the source program's values during the reverse pass of one block. A missing one is zero.
class Adjoints {
 public:
  void add(graph::Value* value, Term adjoint);
  /// Removes and returns the value's adjoint, or a null term if it has none.
  Term take(const graph::Value* value);
  /// Removes and returns all adjoints, in the order in which they were first added.
  std::vector<std::pair<graph::Value*, Term>> take_all();

 private:
  std::unordered_map<const graph::Value*, Term> sums_;
  Values order_;
};

/// Copies a program (the forward pass), and builds the reverse pass of what it has copied.
class ReverseBuilder : public passes::Copier {
 public:
  ReverseBuilder(graph::Builder& builder, ops::FreshSymbols& symbols, const Activity& activity)
      : Copier(builder, symbols), activity_(activity) {}

  /// Copies a block, and makes its active loops save the checkpoints that `backpropagate` needs.
  Terms record(const graph::Block& block, const Terms& arguments, const std::vector<Dim>& symbols = {});
  /// Turns the adjoints of a node's results into those of its operands and of what its regions capture.
  void backpropagate(const graph::Node& node, Adjoints& adjoints);
  void backpropagate(const graph::Block& block, Adjoints& adjoints);

  /// Adds to a value's adjoint. Does nothing if the value is inactive or `adjoint` is null.
  void send(Adjoints& adjoints, graph::Value* value, Term adjoint) const;
  Term take_or_zeros(Adjoints& adjoints, graph::Value* value) const;

 protected:
  Terms copy_node(const graph::Node& node, const Terms& operands) override;
  const Activity& activity() const { return activity_; }

 private:
  /// A loop's checkpoints: the carried values, except the condition, at the start of each iteration.
  struct History {
    Dim trip_count;
    Terms stacks;
    /// Replaces `stacks` if the carried shapes change.
    Term list;
  };

  /// A gather or slice in a loop's body that reads some rows of a captured tensor.
  struct Lookup {
    const graph::Node* node;
    std::int64_t axis;
  };

  Values active(Values values) const;
  void reverse_operator(const graph::Node& node, Term adjoint, Adjoints& adjoints);
  void reverse_branches(const graph::Node& node, const Terms& seeds, Adjoints& adjoints);

  // In loops.cpp.
  Terms record_loop(const graph::Node& node, const Terms& operands);
  Terms record_changing_loop(const graph::Node& node, const Terms& operands);
  /// Returns the values of the latest checkpoint in the list, followed by the rest of the list.
  Terms take_latest(const graph::Node& node, Term list);
  void reverse_loop(const graph::Node& node, const Terms& seeds, Adjoints& adjoints);
  std::vector<Lookup> lookups_in(const graph::Block& body, const Values& outer) const;
  Term positions_of(const Lookup& lookup) const;

  const Activity& activity_;
  /// The blocks that are being recorded.
  std::unordered_set<const graph::Block*> recording_;
  std::unordered_map<const graph::Node*, History> histories_;
};

// Gradients that pass through calls, data types and references need a tape (tape.cpp).

/// Returns whether differentiating the body needs a tape. If not, a `ReverseBuilder` is enough.
bool needs_tape(const graph::Block& body, const Activity& activity);

/// Builds the body on `inputs`, and then its reverse pass from result number `result`. Returns the body's
/// results and then the gradients for `variables`, which must be among its arguments.
Terms differentiate_with_tape(graph::Builder& builder, ops::FreshSymbols& symbols, const graph::Block& body,
                              const Terms& inputs, const Activity& activity, const Values& variables,
                              std::size_t result);

}  // namespace ingot::gradient
