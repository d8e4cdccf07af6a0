// Specializes a program to the shapes and dims that the user has fixed, after checking them against it, and
// gives its other symbols their typical sizes.
#include "driver/pipeline.hpp"
#include "ir/graph/labels.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"

namespace ingot::driver {
namespace {

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(mapped(names, quote));
}

/// Gives each output whose rank is now a constant that rank, and drops the output that held it. The other
/// ranks move to the end of the outputs, where the runtime expects them.
graph::Function with_constant_ranks_applied(graph::Function function) {
  const std::vector<std::string> names = function.output_names;
  Integers positions;
  Integers ranks;
  graph::Builder builder(function.body->nodes().back());
  graph::Terms results = builder.terms(function.body->results());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto output = graph::ranked_by(function, i);
    const auto rank = output ? interpreter::evaluate_constant(results[i].value()) : std::nullopt;
    if (!rank) {
      (output ? ranks : positions).push_back(static_cast<std::int64_t>(i));
      continue;
    }
    const Shape shape = results[*output].shape();
    const std::int64_t kept = rank->integers().front();
    if (kept < 0 || kept > std::ssize(shape))
      fail("output {} cannot have rank {}", quote(names[*output]), kept);
    results[*output] = ops::reshape(results[*output], part(shape, shape.size() - kept, shape.size()));
  }
  if (positions.size() == names.size()) return function;
  positions = joined(std::move(positions), ranks);
  function.output_names = mapped(positions, [&](std::int64_t i) { return names[i]; });
  function.body->erase(function.body->nodes().back());
  graph::Builder(*function.body).yield(mapped(positions, [&](std::int64_t i) { return results[i]; }));
  return function;
}

/// Returns what the versions of a function must have in common: all that a caller sees, except dims.
std::vector<std::string> interface_of(const graph::Function& function) {
  std::vector<std::string> ports;
  const auto add = [&](const std::string& name, const graph::Value* value, bool with_rank) {
    const ValueType& type = value->type();
    const std::string rank = with_rank ? fmt::format(" of rank {}", type.rank()) : "";
    ports.push_back(quote(name) + ": " +
                    (type.is_tensor() ? fmt::format("{}{}", type.dtype, rank) : to_string(type)));
  };
  for (const graph::Value* input : function.body->arguments())
    add(function.input_names[ports.size()], input, true);
  for (std::size_t i = 0; i < function.output_names.size(); ++i) {
    if (!graph::ranked_by(function, i)) add(function.output_names[i], function.body->results()[i], false);
  }
  return ports;
}

/// Returns the input symbols that have this label. Throws if there are none, or if they cannot have `value`.
std::vector<Dim> symbols_for(const graph::Function& function, const std::string& label, std::int64_t value) {
  std::vector<Dim> symbols = graph::symbols_labelled(function, label);
  if (symbols.empty())
    fail("the model has no symbolic dim {}; it has {}", quote(label), listed(graph::labels_of(function)));
  if (value < 0 || value > dim_range.high) fail("dim {} cannot be {}", quote(label), value);
  return symbols;
}

}  // namespace

graph::Function specialize(const graph::Program& program, const Options& options) {
  const bool is_general = program.general() != nullptr && options.disable.contains(share_dims_step);
  const graph::Function& function = is_general ? *program.general() : program.main();
  std::map<std::string, Dim> dims;
  const auto fix = [&](const Dim& symbol, std::int64_t value) {
    const std::string label = quote(graph::label_of(symbol));
    if (value < 0 || value > dim_range.high) fail("dim {} cannot be {}", label, value);
    if (const Dim& earlier = dims.try_emplace(symbol.name(), value).first->second; earlier != value)
      fail("dim {} is given as both {} and {}", label, earlier, value);
  };

  for (const auto& [label, value] : options.dims) {
    for (const Dim& symbol : symbols_for(function, label, value)) fix(symbol, value);
  }
  std::unordered_map<std::string_view, const graph::Value*> inputs;
  for (std::size_t i = 0; const graph::Value* input : function.body->arguments())
    inputs.emplace(function.input_names[i++], input);
  for (const auto& [name, shape] : options.shapes) {
    const auto found = inputs.find(name);
    if (found == inputs.end()) {
      fail("the model has no input {}; it has {}", quote(name), listed(function.input_names));
    }
    const Shape& declared = found->second->shape();
    const auto allows = [](const Dim& dim, std::int64_t extent) { return dim.is_symbol() || dim == extent; };
    if (!std::ranges::equal(declared, shape, allows)) {
      fail("input {} cannot have the shape {}; the model takes {}", quote(name), to_string(shape), declared);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (declared[axis].is_symbol()) fix(declared[axis], shape[axis]);
    }
  }
  for (const auto& [label, value] : options.typical_dims) {
    for (const Dim& symbol : symbols_for(function, label, value))
      dims.try_emplace(symbol.name(), with_typical_size(symbol, value));
  }
  return with_constant_ranks_applied(passes::specialize(function, dims));
}

std::optional<graph::Function> specialize_general(const graph::Program& program, const graph::Function& entry,
                                                  const Options& options) {
  if (program.general() == nullptr || options.disable.contains(general_version_step)) return std::nullopt;
  const graph::Function& general = *program.general();
  if (interface_of(general) != interface_of(entry)) {
    fail("{} must have the inputs and outputs of the entry point ({}), and has {}", graph::general_name,
         join(interface_of(entry)), join(interface_of(general)));
  }
  std::map<std::string, Dim> dims;
  // Both versions are planned for the same sizes, so that they pack their weights alike and can share them.
  std::map<std::string, Dim> typical_dims_of_general;
  const std::vector<graph::Value*> inputs = entry.body->arguments();
  for (std::size_t input = 0; const graph::Value* own : general.body->arguments()) {
    for (std::size_t axis = 0; const Dim& fixed : inputs[input++]->shape()) {
      const Dim& dim = own->shape()[axis++];
      if (dim.is_symbol() && fixed.is_constant()) dims.emplace(dim.name(), fixed.value());
      if (dim.is_symbol() && typical_size(fixed))
        typical_dims_of_general.emplace(dim.name(), with_typical_size(dim, typical_size(fixed)));
    }
  }
  if (general.input_symbols().size() - dims.size() <= entry.input_symbols().size()) return std::nullopt;
  dims.merge(typical_dims_of_general);
  return with_constant_ranks_applied(passes::specialize(general, dims));
}

}  // namespace ingot::driver
