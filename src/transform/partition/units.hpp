// A function as a row of units, each of which goes to one device, and as what each needs of those before it.
#pragma once

#include <unordered_map>

#include "ir/graph/ir.hpp"

namespace ingot::partition {

using Nodes = std::vector<const graph::Node*>;

/// What some nodes take from outside themselves, each thing once and in order of first use.
struct Needs {
  /// The floating nodes that they use, however deeply.
  Nodes floating;
  /// Inputs of the function, and results of nodes that do not float.
  std::vector<graph::Value*> values;
  /// Those that nodes define. The inputs' symbols go without saying.
  std::vector<Dim> symbols;
};

struct Unit {
  /// One node, or all from the first that has objects or effects to the last, which only one part can share.
  Nodes nodes;
  Needs needs;
};

/// A node floats if it depends on no input's elements, and is no output. It belongs to no unit: each part
/// that uses it has a copy.
class Units {
 public:
  /// The function must outlive this, and not change.
  explicit Units(const graph::Function& function);

  const graph::Function& function() const { return function_; }
  const std::vector<Unit>& all() const { return units_; }
  const Unit& operator[](std::size_t unit) const { return units_[unit]; }
  std::size_t size() const { return units_.size(); }

  /// The unit that makes it. Nothing for an input, or the result of a floating node.
  std::optional<std::size_t> maker_of(const graph::Value* value) const;
  std::size_t maker_of(const Dim& symbol) const { return definers_.at(symbol.name()); }

  /// Those that can be checked once a node has run, or for null, from the start.
  const std::vector<graph::Requirement>& requirements_after(const graph::Node* node) const;

  Needs needs_of(const Nodes& nodes) const;
  Nodes in_order(Nodes nodes) const;

 private:
  std::vector<Dim> symbols_in(const graph::Node& node, const std::vector<Dim>& captured) const;

  const graph::Function& function_;
  std::vector<Unit> units_;
  std::unordered_map<const graph::Node*, std::size_t> positions_;
  std::unordered_map<const graph::Node*, std::size_t> unit_of_;
  std::unordered_map<std::string, std::size_t> definers_;
  std::unordered_map<const graph::Node*, std::vector<graph::Requirement>> requirements_;
};

/// Whether a node has effects, or operands or results that are no tensors, be it only in a region.
bool involves_objects(const graph::Node& node);

}  // namespace ingot::partition
