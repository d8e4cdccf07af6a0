// Step 1 of partitioning a function over devices: splits it into a sequence of units, each of which is placed
// on one device as a whole.
//
// Step 2 estimates the cost of each unit on each device (costs.hpp), step 3 assigns units to devices
// (search.hpp), step 4 groups them into *parts* (cut.hpp), and step 5 outlines each part into a function
// (boundary.hpp).
//
// A node that depends on no input's elements is rematerialized: it belongs to no unit, and each part that
// uses it gets a copy. Outputs, and nodes with regions, objects, effects or new symbols, never are.
//
//   w = constant      rematerialized
//   t = transpose(w)  rematerialized
//   a = matmul(x, t)  unit 0, which needs x and copies of w and t
//   y = exp(a)        unit 1, which needs a
#pragma once

#include <unordered_map>

#include "ir/graph/ir.hpp"

namespace ingot::partition {

using Nodes = std::vector<const graph::Node*>;

/// The dependencies of a set of nodes on anything outside it, each listed once, in order of first use.
struct Needs {
  /// The rematerialized nodes that the set uses, directly or transitively.
  Nodes rematerialized;
  /// Inputs of the function, and results of other units.
  std::vector<graph::Value*> values;
  /// Symbols that other units define. The inputs' symbols are always available, and are not listed.
  std::vector<Dim> symbols;
};

struct Unit {
  /// Usually one node. Objects and effects cannot cross parts, so all nodes from the first that has any to
  /// the last form a single unit.
  Nodes nodes;
  Needs needs;
};

/// The units of a function, in program order.
class Units {
 public:
  /// The function must outlive this object, and must not change.
  explicit Units(const graph::Function& function);

  const graph::Function& function() const { return function_; }
  const std::vector<Unit>& all() const { return units_; }
  const Unit& operator[](std::size_t unit) const { return units_[unit]; }
  std::size_t size() const { return units_.size(); }

  /// Returns the unit that produces a value, or nothing for an input or the result of a rematerialized node.
  std::optional<std::size_t> producer_of(const graph::Value* value) const;
  std::size_t producer_of(const Dim& symbol) const { return definers_.at(symbol.name()); }

  /// Returns the shape requirements that can be checked once `node` has run, or at the start if it is null.
  const std::vector<graph::Requirement>& requirements_after(const graph::Node* node) const;

  Needs needs_of(const Nodes& nodes) const;
  /// Sorts nodes into program order.
  Nodes in_order(Nodes nodes) const;

 private:
  const graph::Function& function_;
  std::vector<Unit> units_;
  std::unordered_map<const graph::Node*, std::size_t> positions_;
  std::unordered_map<const graph::Node*, std::size_t> unit_of_;
  std::unordered_map<std::string, std::size_t> definers_;
  std::unordered_map<const graph::Node*, std::vector<graph::Requirement>> requirements_;
};

/// Whether a node, or any node in its regions, has effects or has operands or results that are not tensors.
bool involves_objects(const graph::Node& node);

}  // namespace ingot::partition
