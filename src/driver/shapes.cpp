// The shapes that a user fixes, and the signature that is left.
#include "driver/pipeline.hpp"
#include "passes/passes.hpp"

namespace ingot::driver {
namespace {

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(mapped(names, quote));
}

}  // namespace

graph::Function specialize(const graph::Program& program, const Options& options) {
  const graph::Function& function = program.main();
  const auto symbols = mapped(function.input_symbols(), [](const Dim& symbol) { return symbol.name(); });
  std::map<std::string, std::int64_t> dims;
  const auto fix = [&](const std::string& name, std::int64_t value) {
    if (!contains(symbols, name))
      fail("the model has no symbolic dim {}; it has {}", quote(name), listed(symbols));
    if (value < 0 || value > dim_range.high) fail("dim {} cannot be {}", quote(name), value);
    if (const std::int64_t earlier = dims.try_emplace(name, value).first->second; earlier != value) {
      fail("dim {} is given as both {} and {}", quote(name), earlier, value);
    }
  };

  for (const auto& [name, value] : options.dims) fix(name, value);
  for (const auto& [name, shape] : options.shapes) {
    const auto found = std::ranges::find(function.input_names, name);
    if (found == function.input_names.end()) {
      fail("the model has no input {}; it has {}", quote(name), listed(function.input_names));
    }
    const Shape& declared = function.body->arguments()[found - function.input_names.begin()]->shape();
    const auto allows = [](const Dim& dim, std::int64_t extent) { return dim.is_symbol() || dim == extent; };
    if (!std::ranges::equal(declared, shape, allows)) {
      fail("input {} cannot have the shape {}; the model takes {}", quote(name), to_string(shape), declared);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (declared[axis].is_symbol()) fix(declared[axis].name(), shape[axis]);
    }
  }
  return passes::specialize(function, dims);
}

runtime::Signature signature_of(const graph::Function& function) {
  const std::vector<Dim> symbols = function.input_symbols();
  const auto extent_of = [&](const Dim& dim) -> runtime::Extent {
    if (dim.is_constant()) return dim.value();
    const auto found = std::ranges::find(symbols, dim);
    if (found == symbols.end()) return to_string(dim);
    return runtime::SymbolIndex{static_cast<std::size_t>(found - symbols.begin())};
  };
  const auto ports_of = [&](const std::vector<std::string>& names, const std::vector<graph::Value*>& values) {
    std::vector<runtime::Port> ports;
    for (const graph::Value* value : values) {
      ports.push_back({names.at(ports.size()), value->dtype(), mapped(value->shape(), extent_of)});
    }
    return ports;
  };
  return {mapped(symbols, [](const Dim& symbol) { return symbol.name(); }),
          ports_of(function.input_names, function.body->arguments()),
          ports_of(function.output_names, function.body->results())};
}

}  // namespace ingot::driver
