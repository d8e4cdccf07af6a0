// What a back end sees of a graph. A view is cheap to copy, and is good until the call that was given it
// returns. docs/graph-text.md lists the operators and their attributes.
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
  /// Nothing if a dim is symbolic.
  std::optional<Array::Shape> fixed_shape() const;
  /// With each symbolic dim at its typical value.
  Array::Shape typical_shape() const;
  std::int64_t typical_bytes() const;

  /// Nothing for an input.
  std::optional<NodeView> producer() const;
  /// Once for each operand that this is. Being an output of the graph is no use.
  std::vector<NodeView> users() const;
  /// Whether its producer is a `constant`, and if so, the elements.
  bool is_constant() const;
  Array constant() const;

  /// An arbitrary order, for sets and maps.
  auto operator<=>(const ValueView&) const = default;

 private:
  friend struct Internals;
  ValueView(const void* value, const void* setting) : value_(value), setting_(setting) {}

  const void* value_;
  const void* setting_;
};

class NodeView {
 public:
  /// A list or a dim that is symbolic, and a type, come as text.
  using Attribute =
      std::variant<bool, std::int64_t, double, DType, std::string, std::vector<std::int64_t>, Array>;

  /// Such as "conv".
  std::string_view name() const;
  /// Nothing if the operator has none of that name.
  std::optional<Attribute> attribute(std::string_view name) const;
  std::vector<ValueView> operands() const;
  std::vector<ValueView> results() const;
  /// The names of the source model's nodes that it came from.
  const std::vector<std::string>& origins() const;

  /// At the typical dims: two for each summand of a product, and one for each other summand or computed
  /// element.
  double operations() const;

  auto operator<=>(const NodeView&) const = default;

 private:
  friend struct Internals;
  NodeView(const void* node, const void* setting) : node_(node), setting_(setting) {}

  const void* node_;
  const void* setting_;
};

class GraphView {
 public:
  std::vector<ValueView> inputs() const;
  /// Each comes after those that it uses.
  std::vector<NodeView> nodes() const;
  std::vector<ValueView> outputs() const;
  /// As `ingot show --stage graph` prints it.
  std::string text() const;

 private:
  friend struct Internals;
  GraphView(const void* program, const void* setting) : program_(program), setting_(setting) {}

  const void* program_;
  const void* setting_;
};

}  // namespace ingot::inline v1
