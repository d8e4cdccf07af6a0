// Step 5 of partitioning: outlines a part into a function of its own, whose inputs and outputs are the values
// that cross its boundary. For example, if `a` has the type f32[2 * n] and comes from another part:
//
//   b = exp(a)   becomes   input0: f32[m], input1: u8[0, n]
//                          output0 = reshape(exp(reshape(input0, [2 * n])), [2 * n])
#pragma once

#include <variant>

#include "ingot/layout.hpp"
#include "transform/partition/units.hpp"

namespace ingot::partition {

/// A tensor that crosses between parts, and the form in which it does.
struct BoundaryTensor {
  graph::Value* value;
  Layout layout{};
  /// Whether it crosses as a vector. That is needed if its dims are expressions, which a function's inputs
  /// cannot have.
  bool is_flat = false;

  bool operator==(const BoundaryTensor&) const = default;
};

/// A tensor or a symbol that crosses between parts. An input symbol crosses as an empty `u8[0, symbol]`, and
/// any other symbol as an i64 scalar.
using BoundaryValue = std::variant<BoundaryTensor, Dim>;

struct Boundary {
  std::vector<BoundaryValue> imports;
  std::vector<BoundaryValue> exports;
};

/// Returns a function that computes `nodes`, with copies of the rematerialized nodes that they use. If
/// `is_native`, it also converts the layouts of its boundary tensors and checks shape requirements. Otherwise
/// layouts are left to the back end.
graph::Function extract(const Units& units, const Nodes& nodes, const Boundary& boundary, bool is_native);

}  // namespace ingot::partition
