// Specializes the code that follows a branch whose results differ in rank, by case splitting.
//
// Graph IR gives every tensor one rank. So such a result is a `Polymorphic` value: one tensor of the highest
// rank, a shape for each case, and a selector that tells at run time which case holds. A node that reads it
// is built once for each case, in the branches of an `if` on the selector:
//
//   z = If(c) { Squeeze(x) } { x }      z is f32[n] or f32[n, t], as c selects
//   m = Neg(z)                          if(c) { negate f32[n] } { negate f32[n, t] }, and m is polymorphic
//   y = Flatten(m)                      if(c) { f32[n, 1] } { f32[n, t] }, and y is an ordinary tensor again
//
// Only the nodes that read a polymorphic value are duplicated, and cases of one rank merge. So a chain of
// such branches grows linearly with its length. A case in which a node is ill-typed becomes a run-time error,
// and is not built for later nodes.
#pragma once

#include "frontend/onnx/value.hpp"

namespace ingot::onnx {

class CaseSplitter {
 public:
  CaseSplitter(graph::Builder& builder, ops::FreshSymbols& symbols) : builder_(builder), symbols_(symbols) {}

  /// Builds an If, and returns its results. A result that differs in rank between the branches is
  /// polymorphic.
  Values branch(Term condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false);
  /// Calls `build` for each case of a polymorphic value, during which `narrowed` makes that value a tensor.
  Values for_each_case(const Polymorphic& value, FunctionRef<Values()> build);

  /// Returns the value without the cases that cannot hold here. If one case is left, the result is a tensor.
  Value narrowed(Value value) const;
  /// Returns the value without the cases whose rank is not among `ranks`. A run in which such a case holds
  /// fails, with an error that starts with `subject`.
  Value with_ranks(const Value& value, const Ranks& ranks, std::string_view subject);

  /// Runs `build`, and then forgets which cases it ruled out, since it builds a region that may never run.
  Values in_region(FunctionRef<Values()> build);

 private:
  /// The cases that cannot hold at the insertion point, each as a selector and a number.
  using Exclusions = std::set<std::pair<std::shared_ptr<const Selector>, std::size_t>>;

  /// Builds an arm for each case that can hold, and joins them. `keeps_values` is for `join_arms`.
  Values split(const std::shared_ptr<const Selector>& selector, bool keeps_values,
               FunctionRef<Values(std::size_t)> build);
  /// Makes a run fail if this case holds.
  void rule_out(const std::shared_ptr<const Selector>& selector, std::size_t number,
                const std::string& message);

  graph::Builder& builder_;
  ops::FreshSymbols& symbols_;
  Exclusions excluded_;
};

}  // namespace ingot::onnx
