// Implements the read-only views of Graph IR that a plug-in's back end gets.
#include "ingot/graph_view.hpp"

#include "api/internals.hpp"
#include "ir/graph/printer.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::inline v1 {
namespace {

std::vector<ValueView> views_of(const std::vector<graph::Value*>& values) {
  return mapped(values, [](const graph::Value* value) { return Internals::view(value); });
}

NodeView::Attribute published(const graph::Attribute& attribute) {
  using Result = NodeView::Attribute;
  return std::visit(
      Overloaded{[](Dim* dim) { return dim->is_constant() ? Result(dim->value()) : Result(to_string(*dim)); },
                 [](Shape* dims) {
                   const std::optional<Integers> numbers = to_integers(*dims);
                   return numbers ? Result(*numbers) : Result(to_string(*dims));
                 },
                 [](Tensor* tensor) { return Result(Internals::wrap(*tensor)); },
                 [](ValueType* type) { return Result(to_string(*type)); },
                 [](std::vector<ValueType>* types) { return Result(to_string(*types)); },
                 [](auto* field) { return Result(*field); }},
      attribute.field);
}

}  // namespace

DType ValueView::dtype() const { return Internals::unwrap(*this).dtype(); }

ValueView::Shape ValueView::shape() const {
  return mapped(Internals::unwrap(*this).shape(), [](const Dim& dim) -> Shape::value_type {
    if (dim.is_constant()) return dim.value();
    return dim.is_symbol() ? dim.name() : to_string(dim);
  });
}

std::optional<Array::Shape> ValueView::fixed_shape() const {
  return to_integers(Internals::unwrap(*this).shape());
}
Array::Shape ValueView::typical_shape() const {
  return mapped(Internals::unwrap(*this).shape(),
                [](const Dim& dim) { return std::max<std::int64_t>(estimate(dim), 0); });
}
std::int64_t ValueView::typical_bytes() const { return ops::typical_bytes(&Internals::unwrap(*this)); }

std::optional<NodeView> ValueView::producer() const {
  const graph::Node* node = Internals::unwrap(*this).producer();
  return node != nullptr ? std::optional(Internals::view(*node)) : std::nullopt;
}

std::vector<NodeView> ValueView::users() const {
  std::vector<NodeView> nodes;
  for (const graph::Use& use : Internals::unwrap(*this).uses()) {
    if (use.node->as<graph::Yield>() == nullptr) nodes.push_back(Internals::view(*use.node));
  }
  return nodes;
}

bool ValueView::is_constant() const {
  const graph::Node* node = Internals::unwrap(*this).producer();
  return node != nullptr && node->as<ops::Constant>() != nullptr;
}

Array ValueView::constant() const {
  const graph::Value& value = Internals::unwrap(*this);
  if (!is_constant()) fail("a back end asked for the elements of a {} that is no constant", value.type());
  return Internals::wrap(value.producer()->as<ops::Constant>()->value);
}

std::string_view NodeView::name() const { return Internals::unwrap(*this).op()->name(); }

std::optional<NodeView::Attribute> NodeView::attribute(std::string_view name) const {
  for (const graph::Attribute& each : graph::attributes_of(*Internals::unwrap(*this).op())) {
    if (each.name == name) return published(each);
  }
  return std::nullopt;
}

std::vector<ValueView> NodeView::operands() const { return views_of(Internals::unwrap(*this).operands()); }
std::vector<ValueView> NodeView::results() const { return views_of(Internals::unwrap(*this).results()); }
const std::vector<std::string>& NodeView::origins() const { return Internals::unwrap(*this).origins; }
double NodeView::operations() const { return ops::typical_operations(Internals::unwrap(*this)); }

std::vector<ValueView> GraphView::inputs() const {
  return views_of(Internals::unwrap(*this).main().body->arguments());
}

std::vector<NodeView> GraphView::nodes() const {
  std::vector<NodeView> nodes = mapped(Internals::unwrap(*this).main().body->nodes(),
                                       [](const graph::Node& node) { return Internals::view(node); });
  nodes.pop_back();  // The last node is the yield.
  return nodes;
}

std::vector<ValueView> GraphView::outputs() const {
  return views_of(Internals::unwrap(*this).main().body->results());
}

std::string GraphView::text() const {
  return to_string(Internals::unwrap(*this).main(), {.elide_constants = true});
}

}  // namespace ingot::inline v1
