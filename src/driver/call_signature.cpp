#include "driver/call_signature.hpp"

#include "ir/graph/labels.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/broadcasting.hpp"
#include "support/object_type.hpp"

namespace ingot::driver {
namespace {

/// The position of each of the inputs' symbols in the signature.
using SymbolPositions = std::map<Dim, std::size_t, DimOrder>;

SymbolPositions positions_of(const std::vector<Dim>& symbols) {
  SymbolPositions positions;
  for (const Dim& symbol : symbols) positions.emplace(symbol, positions.size());
  return positions;
}

runtime::Extent extent_of(const Dim& dim, const SymbolPositions& symbols) {
  if (dim.is_constant()) return dim.value();
  if (dim == unknown_dim()) return "?";
  if (const auto found = symbols.find(dim); found != symbols.end())
    return runtime::SymbolIndex{found->second};
  // The broadcast of several dims that share a label is shown under that label.
  const Shape parts = ops::broadcast_parts(dim);
  const auto is_like_first = [&](const Dim& part) {
    return symbols.contains(part) && graph::label_of(part) == graph::label_of(parts.front());
  };
  return std::ranges::all_of(parts, is_like_first) ? graph::label_of(parts.front()) : to_string(dim);
}

/// `subject` starts the error for a type that cannot be passed.
runtime::Port port_of(const ValueType& type, const SymbolPositions& symbols, const std::string& subject) {
  if (!type.is_tensor() && object_of(type, ObjectType::Kind::data) == nullptr)
    fail("{} {}; only tensors and values of data types pass in and out of a model", subject, type);
  return {"", type.dtype, mapped(type.shape, [&](const Dim& dim) { return extent_of(dim, symbols); }),
          type.is_tensor() ? "" : type.object->name};
}

void add_data_types(runtime::Signature& signature, const ValueType& type, const std::string& subject) {
  DataFamily family;
  collect_data_types(type, family);
  for (const auto& [name, constructors] : family) {
    signature.data_types[name] = mapped(constructors, [&](const Constructor& constructor) {
      return runtime::Constructor{constructor.name, mapped(constructor.fields, [&](const ValueType& field) {
                                    return port_of(field, {}, subject + " can hold");
                                  })};
    });
  }
}

/// Whether a tensor has elements, and all have the same bits.
bool is_uniform(const Tensor& tensor) {
  return tensor.elements() > 0 && tensor == tensor.view(tensor.shape(), Integers(tensor.shape().size(), 0));
}

void add_variables(runtime::Signature& signature, const graph::Function& function) {
  for (std::size_t input = 0; input < function.input_names.size(); ++input) {
    const auto found = function.variables.find(function.input_names[input]);
    if (found == function.variables.end()) continue;
    const auto& [name, initial] = *found;
    // Fixing a dim can make a shape that the initial value does not have.
    if (const auto fault = graph::find_variable_violation(function, name, initial)) throw Error(*fault);
    if (!signature.data_types.empty())
      fail("a model with inputs or outputs of data types cannot have the variable {}", quote(name));
    const std::vector<std::string>& outputs = function.output_names;
    const std::size_t output = std::ranges::find(outputs, graph::next_of(name)) - outputs.begin();
    // A uniform value is stored as one element. A cache of zeros would otherwise take its whole size in the
    // file.
    const bool is_fill = function.body->arguments()[input]->type() == initial.type() && is_uniform(initial);
    const Tensor stored = is_fill ? initial.view({}, {}) : initial;
    runtime::Variable& variable = signature.variables.emplace_back(
        runtime::Variable{input, output, stored.shape(), std::string(stored.bytes(), '\0')});
    stored.copy_to(reinterpret_cast<std::byte*>(variable.bytes.data()));
  }
}

}  // namespace

runtime::Signature signature_of(const graph::Function& function) {
  return signature_of(function, graph::types_of(function.body->arguments()),
                      graph::types_of(function.body->results()));
}

runtime::Signature signature_of(const graph::Function& function, const std::vector<ValueType>& inputs,
                                const std::vector<ValueType>& outputs) {
  const std::vector<Dim> symbols = function.input_symbols();
  runtime::Signature signature{mapped(symbols, graph::label_of)};
  const SymbolPositions positions = positions_of(symbols);
  const auto ports_of = [&](std::string_view side, const std::vector<std::string>& names,
                            const std::vector<ValueType>& types) {
    std::vector<runtime::Port> ports;
    for (std::size_t i = 0; i < types.size(); ++i) {
      const std::string subject = fmt::format("{} {}", side, quote(names.at(i)));
      ports.emplace_back(port_of(types[i], positions, subject + " is")).name = names[i];
      add_data_types(signature, types[i], subject);
    }
    return ports;
  };
  signature.inputs = ports_of("input", function.input_names, inputs);
  signature.outputs = ports_of("output", function.output_names, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto output = graph::ranked_by(function, i);
    if (!output) signature.ranked_outputs.clear();  // Only the last outputs can be ranks.
    if (output) signature.ranked_outputs.push_back(*output);
  }
  if (!signature.ranked_outputs.empty() && !signature.data_types.empty())
    fail("a model with inputs or outputs of data types cannot have an output whose rank varies");
  add_variables(signature, function);
  return signature;
}

CallSignature::CallSignature(const graph::Function& source)
    : symbols_(source.input_symbols()),
      signature_(signature_of(source)),
      growths_(passes::find_growths(source)) {}

// No pass but `append_in_place` adds inputs, and it adds one for each growth.
std::vector<passes::Growth> CallSignature::growths_in(const graph::Function& compiled) const {
  return part(growths_, 0, compiled.input_names.size() - signature_.inputs.size());
}

runtime::Signature CallSignature::signature(const graph::Function& compiled) const {
  runtime::Signature result = signature_;
  const SymbolPositions positions = positions_of(symbols_);
  for (const auto& [input, output, axis, added] : growths_in(compiled)) {
    result.growths.push_back({input, output, static_cast<std::size_t>(axis), extent_of(added, positions)});
  }
  return result;
}

std::vector<Dim> CallSignature::dims(const graph::Function& compiled) const {
  const std::vector<graph::Value*> inputs = compiled.body->arguments();
  return joined(symbols_, mapped(growths_in(compiled), [&](const passes::Growth& growth) {
                  return inputs[growth.input]->shape()[growth.axis];
                }));
}

std::vector<Tensor> CallSignature::arguments(const graph::Function& compiled,
                                             const std::vector<Tensor>& inputs) const {
  return passes::with_lengths(inputs, growths_in(compiled));
}

}  // namespace ingot::driver
