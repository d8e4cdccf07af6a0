// Keeps dims short where many axes with symbols of their own are broadcast together.
//
// In x0 + x1 + ... + x99, a dim of each partial sum is the broadcast of that dim of all the inputs so far.
// Its formula would grow with each node, and so would every kernel and check that mentions it. So a wide
// broadcast gets a symbol as its name, which a `read_dim` defines, and the next node starts again from that:
//
//   s0 = broadcast(n0, ..., n6);  s1 = broadcast(s0, n7, ..., n12);  ...
//
// The names are private to the function. Its outputs are typed by the inputs' dims again, and the pass
// `hoist-dims` computes the names before any memory is allocated.
#pragma once

#include <map>

#include "frontend/onnx/value.hpp"
#include "ir/ops/control.hpp"

namespace ingot::onnx {

class BroadcastNames {
 public:
  BroadcastNames(const graph::Block& body, ops::FreshSymbols& symbols) : body_(body), symbols_(symbols) {}

  /// Returns the same tensor, with a name for each wide broadcast in its shape. A value that is not a tensor
  /// of the function's outermost block is returned as it is.
  Value abbreviated(Value value);
  /// Returns the same tensor, with no names in its shape, unless a formula would be unreasonably long.
  Value spelled_out(Value value) const;

 private:
  Value with_dims(Value value, FunctionRef<Dim(Term, const Dim&)> change) const;

  const graph::Block& body_;
  ops::FreshSymbols& symbols_;
  /// The dims whose broadcast each name stands for.
  std::map<Dim, Shape, DimOrder> parts_;
};

/// Returns the formula that a node names, if it is a `read_dim` of a wide broadcast.
std::optional<Dim> named_broadcast(const graph::Node& node);

}  // namespace ingot::onnx
