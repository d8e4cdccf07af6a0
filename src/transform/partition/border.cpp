#include "transform/partition/border.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/partition/layouts.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::partition {
namespace {

using graph::Term;
using graph::Terms;

class Extractor final : public passes::Copier {
 public:
  Extractor(const Units& units, bool is_general, graph::Builder& builder, ops::FreshSymbols& symbols)
      : Copier(builder, symbols), units_(units), is_general_(is_general) {}

  void extract(const Nodes& nodes, const Border& border, graph::Function& function) {
    const Terms inputs = mapped(border.imports, [&](const Cargo& cargo) {
      const TensorType type = std::visit([&](const auto& held) { return type_of(held); }, cargo);
      return builder().term(function.add_input(fmt::format("input{}", function.input_names.size()), type));
    });
    // Symbols come first, since the shapes of parcels mention them.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Dim* symbol = std::get_if<Dim>(&border.imports[i]);
      if (symbol != nullptr && !is_of_inputs(*symbol))
        replace(*symbol, ops::read_dims(symbols(), inputs[i], symbol->range()).front());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (const auto* parcel = std::get_if<Parcel>(&border.imports[i]))
        replace(parcel->value, open(*parcel, inputs[i]));
    }

    if (is_general_) require(units_.requirements_after(nullptr));
    for (const graph::Node* node : units_.in_order(joined(units_.needs_of(nodes).floating, nodes))) {
      copy(*node);
      require(units_.requirements_after(node));
    }

    builder().yield(mapped(border.exports, [&](const Cargo& cargo) {
      function.output_names.push_back(fmt::format("output{}", function.output_names.size()));
      return std::visit([&](const auto& held) { return wrap(held); }, cargo);
    }));
  }

 private:
  bool is_of_inputs(const Dim& symbol) const { return contains(units_.function().input_symbols(), symbol); }
  Layout layout_of(const Parcel& parcel) const { return is_general_ ? parcel.layout : Layout(); }

  TensorType type_of(const Dim& symbol) const {
    return is_of_inputs(symbol) ? TensorType{DType::u8, {0, symbol}} : TensorType{DType::i64, {}};
  }
  TensorType type_of(const Parcel& parcel) const {
    if (parcel.is_flat) return {parcel.value->dtype(), {symbols().next()}};
    return packed_type(parcel.value->type(), layout_of(parcel));
  }

  Term open(const Parcel& parcel, Term input) const {
    const Shape shape = mapped(parcel.value->shape(), [&](const Dim& dim) { return image(dim); });
    return parcel.is_flat ? ops::reshape(input, shape) : from_layout(input, shape, layout_of(parcel));
  }

  Term wrap(const Dim& symbol) const { return ops::scalar_of(builder(), image(symbol), DType::i64); }
  Term wrap(const Parcel& parcel) const {
    const Term value = image(parcel.value);
    return parcel.is_flat ? ops::reshape(value, {value.type().elements()})
                          : to_layout(value, layout_of(parcel));
  }

  const Units& units_;
  bool is_general_;
};

}  // namespace

graph::Function extract(const Units& units, const Nodes& nodes, const Border& border, bool is_general) {
  graph::Function function;
  graph::Builder builder(*function.body);
  ops::FreshSymbols symbols(units.function());
  Extractor(units, is_general, builder, symbols).extract(nodes, border, function);
  return function;
}

}  // namespace ingot::partition
