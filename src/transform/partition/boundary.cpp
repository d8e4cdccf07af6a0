#include "transform/partition/boundary.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/partition/layouts.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::partition {
namespace {

using graph::Term;
using graph::Terms;

class Outliner final : public passes::Copier {
 public:
  Outliner(const Units& units, bool is_native, graph::Builder& builder, ops::FreshSymbols& symbols)
      : Copier(builder, symbols), units_(units), is_native_(is_native) {}

  void extract(const Nodes& nodes, const Boundary& boundary, graph::Function& function) {
    const Terms inputs = mapped(boundary.imports, [&](const BoundaryValue& value) {
      const TensorType type = std::visit([&](const auto& held) { return type_of(held); }, value);
      return builder().term(function.add_input(fmt::format("input{}", function.input_names.size()), type));
    });
    // Symbols come first, since the shapes of the imported tensors mention them.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Dim* symbol = std::get_if<Dim>(&boundary.imports[i]);
      if (symbol != nullptr && !is_input_symbol(*symbol))
        replace(*symbol,
                ops::read_dims(symbols(), inputs[i], symbol->range(), typical_size(*symbol)).front());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (const auto* tensor = std::get_if<BoundaryTensor>(&boundary.imports[i]))
        replace(tensor->value, unpack_import(*tensor, inputs[i]));
    }

    if (is_native_) require(units_.requirements_after(nullptr));
    for (const graph::Node* node : units_.in_order(joined(units_.needs_of(nodes).rematerialized, nodes))) {
      copy(*node);
      require(units_.requirements_after(node));
    }

    builder().yield(mapped(boundary.exports, [&](const BoundaryValue& value) {
      function.output_names.push_back(fmt::format("output{}", function.output_names.size()));
      return std::visit([&](const auto& held) { return pack_export(held); }, value);
    }));
  }

 private:
  bool is_input_symbol(const Dim& symbol) const {
    return contains(units_.function().input_symbols(), symbol);
  }
  Layout layout_of(const BoundaryTensor& tensor) const { return is_native_ ? tensor.layout : Layout(); }

  TensorType type_of(const Dim& symbol) const {
    return is_input_symbol(symbol) ? TensorType{DType::u8, {0, symbol}} : TensorType{DType::i64, {}};
  }
  TensorType type_of(const BoundaryTensor& tensor) const {
    const TensorType& type = tensor.value->type();
    if (!tensor.is_flat) return packed_type(type, layout_of(tensor));
    return {type.dtype, {with_typical_size(symbols().next(), typical_size(type.elements()))}};
  }

  Term unpack_import(const BoundaryTensor& tensor, Term input) const {
    const Shape shape = remapped(tensor.value->shape());
    return tensor.is_flat ? ops::reshape(input, shape) : from_layout(input, shape, layout_of(tensor));
  }

  Term pack_export(const Dim& symbol) const {
    return ops::scalar_of(builder(), remapped(symbol), DType::i64);
  }
  Term pack_export(const BoundaryTensor& tensor) const {
    const Term value = remapped(tensor.value);
    return tensor.is_flat ? ops::reshape(value, {value.type().elements()})
                          : to_layout(value, layout_of(tensor));
  }

  const Units& units_;
  bool is_native_;
};

}  // namespace

graph::Function extract(const Units& units, const Nodes& nodes, const Boundary& boundary, bool is_native) {
  graph::Function function;
  graph::Builder builder(*function.body);
  ops::FreshSymbols symbols(units.function());
  Outliner(units, is_native, builder, symbols).extract(nodes, boundary, function);
  return function;
}

}  // namespace ingot::partition
