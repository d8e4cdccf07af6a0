// What a back end sees of a graph. A view is cheap to copy, and is valid until the call that received it
// returns. docs/reference/graph-text.md lists the operators and their attributes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/array.hpp"

namespace ingot::inline v1 {

class NodeView;

/// An input of a graph, or a result of a node.
class ValueView {
 public:
  /// Each dim is a number, or the text of a symbol or expression.
  using Shape = std::vector<std::variant<std::int64_t, std::string>>;

  DType dtype() const;
  Shape shape() const;
  /// Returns the shape, or nothing if a dim is symbolic.
  std::optional<Array::Shape> fixed_shape() const;
  /// Returns the shape with each symbolic dim at its typical value.
  Array::Shape typical_shape() const;
  std::int64_t typical_bytes() const;

  /// Returns the node that computes the value, or nothing for an input.
  std::optional<NodeView> producer() const;
  /// Lists a node once for each of its operands that is this value. The graph's outputs do not count as uses.
  std::vector<NodeView> users() const;
  /// Returns whether the producer is a `constant`. If so, `constant()` returns the elements.
  bool is_constant() const;
  Array constant() const;

  /// An arbitrary order, for sets and maps.
  auto operator<=>(const ValueView&) const = default;

 private:
  friend struct Internals;
  explicit ValueView(const void* value) : value_(value) {}

  const void* value_;
};

class NodeView {
 public:
  /// A type, a symbolic dim, and a list that holds a symbolic dim are given as text.
  using Attribute =
      std::variant<bool, std::int64_t, double, DType, std::string, std::vector<std::int64_t>, Array>;

  /// Returns the name of the operator, such as "conv".
  std::string_view name() const;
  /// Returns an attribute, or nothing if the operator has none of that name.
  std::optional<Attribute> attribute(std::string_view name) const;
  std::vector<ValueView> operands() const;
  std::vector<ValueView> results() const;
  /// Returns the names of the source model's nodes that this node came from.
  const std::vector<std::string>& origins() const;

  /// Counts the arithmetic at the typical dims: two for each multiply-add, and one for each other element
  /// that is reduced or computed.
  double operations() const;

  auto operator<=>(const NodeView&) const = default;

 private:
  friend struct Internals;
  explicit NodeView(const void* node) : node_(node) {}

  const void* node_;
};

class GraphView {
 public:
  std::vector<ValueView> inputs() const;
  /// Returns the nodes in topological order.
  std::vector<NodeView> nodes() const;
  std::vector<ValueView> outputs() const;
  /// Returns the graph as `ingot show --stage graph` prints it.
  std::string text() const;

 private:
  friend struct Internals;
  explicit GraphView(const void* program) : program_(program) {}

  const void* program_;
};

}  // namespace ingot::inline v1
