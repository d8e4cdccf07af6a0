// Outlining, the last of the five steps of partitioning that units.hpp lists. A *part* is a set of nodes that
// run together on one device. It becomes a function of its own, whose inputs and outputs are the values that
// cross its boundary. For example, if `a` has the type f32[2 * n] and comes from another part:
//
//   b = exp(a)   becomes   input0: f32[m], input1: u8[0, n]
//                          output0 = reshape(exp(reshape(input0, [2 * n])), [2 * n])
//
// An input's dim cannot be an expression, so `a` arrives as a vector whose length is the fresh symbol `m`.
// `input1` has no elements, and only its shape matters: it gives `n` its value.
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

/// Outlines `nodes` into a new function, with copies of the rematerialized nodes that they use. `units` is
/// the analysis of the original function (units.hpp), which does not change. `is_native` says that the part
/// runs on one of Ingot's own back ends and not on a plug-in. The new function then also converts the layouts
/// of its boundary tensors and checks shape requirements. A plug-in handles layouts itself.
graph::Function extract(const Units& units, const Nodes& nodes, const Boundary& boundary, bool is_native);

}  // namespace ingot::partition
