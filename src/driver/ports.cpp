#include "driver/ports.hpp"

#include "driver/pipeline.hpp"

namespace ingot::driver {
namespace {

runtime::Extent extent_of(const Dim& dim, const std::vector<Dim>& symbols) {
  if (dim.is_constant()) return dim.value();
  const auto found = std::ranges::find(symbols, dim);
  if (found == symbols.end()) return to_string(dim);
  return runtime::SymbolIndex{static_cast<std::size_t>(found - symbols.begin())};
}

}  // namespace

runtime::Signature signature_of(const graph::Function& function) {
  const std::vector<Dim> symbols = function.input_symbols();
  const auto ports_of = [&](const std::vector<std::string>& names, const std::vector<graph::Value*>& values) {
    std::vector<runtime::Port> ports;
    ports.reserve(values.size());
    for (const graph::Value* value : values) {
      ports.push_back({names.at(ports.size()), value->dtype(),
                       mapped(value->shape(), [&](const Dim& dim) { return extent_of(dim, symbols); })});
    }
    return ports;
  };
  return {mapped(symbols, [](const Dim& symbol) { return symbol.name(); }),
          ports_of(function.input_names, function.body->arguments()),
          ports_of(function.output_names, function.body->results())};
}

Ports::Ports(const graph::Function& source)
    : symbols_(source.input_symbols()),
      signature_(signature_of(source)),
      growths_(passes::find_growths(source)) {}

/// Only `append_in_place` adds inputs, and it is the first pass.
std::vector<passes::Growth> Ports::growths_in(const graph::Function& compiled) const {
  return part(growths_, 0, compiled.input_names.size() - signature_.inputs.size());
}

runtime::Signature Ports::signature(const graph::Function& compiled) const {
  runtime::Signature result = signature_;
  for (const auto& [input, output, axis, added] : growths_in(compiled)) {
    result.growths.push_back({input, output, static_cast<std::size_t>(axis), extent_of(added, symbols_)});
  }
  return result;
}

std::vector<Dim> Ports::call_dims(const graph::Function& compiled) const {
  const std::vector<graph::Value*> inputs = compiled.body->arguments();
  return joined(symbols_, mapped(growths_in(compiled), [&](const passes::Growth& growth) {
                  return inputs[growth.input]->shape()[growth.axis];
                }));
}

std::vector<Tensor> Ports::arguments(const graph::Function& compiled,
                                     const std::vector<Tensor>& inputs) const {
  return passes::with_lengths(inputs, growths_in(compiled));
}

}  // namespace ingot::driver
