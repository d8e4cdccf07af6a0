// Greedy clustering in program order. A unit joins the latest part on its device, unless it needs a value
// from a later part, in which case it starts a new one. So edges only lead forward, and there is no cycle.
//
//   a = f(x)     on device 0   part 0
//   b = g(a)     on device 1   part 1
//   c = h(a)     on device 0   part 0, since it needs nothing from part 1
//   d = k(b, c)  on device 0   part 2, since it needs b
//
// A native part imports and exports a tensor in any layout. Only if neither end of an edge is native, and
// their layouts differ, does a third part convert the tensor.
#include "transform/partition/cut.hpp"

#include <algorithm>

#include "transform/partition/layouts.hpp"

namespace ingot::partition {
namespace {

class Cutter {
 public:
  Cutter(const Units& units, std::span<const DeviceInfo> devices)
      : units_(units),
        devices_(devices),
        input_symbols_(units.function().input_symbols()),
        latest_(devices.size()) {}

  Cut cut(const std::vector<std::size_t>& assignment) && {
    for (std::size_t unit = 0; unit < units_.size(); ++unit) add_to_part(units_[unit], assignment[unit]);
    const auto outputs = mapped(units_.function().body->results(), [&](graph::Value* value) {
      const ValueSource source = source_of(BoundaryTensor{value});
      return source.part ? source : convert(BoundaryTensor{value});
    });
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      if (is_native(part)) import_symbols(part);
    }

    // Edges are numbered last, since only now is it known how many exports each part has.
    first_edges_ = {units_.function().input_names.size() + input_symbols_.size()};
    for (const Subgraph& part : parts_)
      first_edges_.push_back(first_edges_.back() + part.boundary.exports.size());
    const auto edge = [&](const ValueSource& source) { return edge_of(source); };
    for (std::size_t part = 0; part < parts_.size(); ++part)
      parts_[part].edges = mapped(sources_[part], edge);
    std::vector<std::size_t> output_edges = mapped(outputs, edge);
    return {std::move(parts_), std::move(output_edges)};
  }

 private:
  /// A boundary value and the part that produces it. If there is no part, the caller supplies the value.
  struct ValueSource {
    std::optional<std::size_t> part;
    BoundaryValue value;
  };

  bool is_native(std::size_t part) const { return devices_[parts_[part].device].is_native; }

  /// Returns the form (layout and flatness) in which a device wants a value.
  BoundaryTensor tensor_for(const DeviceInfo& device, graph::Value* value) const {
    if (!device.is_native) return {value, normalized(device.layout(value), value->type(), device.name)};
    const auto is_plain = [&](const Dim& dim) { return dim.is_constant() || contains(input_symbols_, dim); };
    return {value, {}, !std::ranges::all_of(value->shape(), is_plain)};
  }

  /// Returns a value in the form that needs no conversion, which is `wanted` if its producer is native.
  ValueSource as_produced(const BoundaryTensor& wanted) const {
    const std::optional<std::size_t> unit = units_.producer_of(wanted.value);
    if (!unit) return {std::nullopt, BoundaryTensor{wanted.value}};
    const std::size_t part = part_of_[*unit];
    return {part, is_native(part) ? wanted : tensor_for(devices_[parts_[part].device], wanted.value)};
  }

  /// Returns an exported source of the value in exactly the form `wanted`, converting it if needed.
  ValueSource source_of(const BoundaryTensor& wanted) {
    const ValueSource made = as_produced(wanted);
    return made.value == BoundaryValue(wanted) ? add_export(made) : convert(wanted);
  }

  /// Has a native part convert a value to the form `wanted`, or reuses an earlier conversion.
  ValueSource convert(const BoundaryTensor& wanted) {
    for (const ValueSource& earlier : conversions_) {
      if (earlier.value == BoundaryValue(wanted)) return earlier;
    }
    // Prefer a native device that works in host memory.
    const auto device = std::ranges::min_element(devices_, {}, [](const DeviceInfo& each) {
      return std::pair(!each.is_native, each.stages_boundaries);
    });
    if (!device->is_native)
      fail("none of the devices can copy a {} or change its layout; add a cpu to them", wanted.value->type());
    const ValueSource made = as_produced(wanted);
    const std::size_t part = find_or_add_part(device - devices_.begin(), {made});
    add_import(part, made);
    return conversions_.emplace_back(add_export({part, wanted}));
  }

  void add_to_part(const Unit& unit, std::size_t device) {
    std::vector<ValueSource> sources;
    for (graph::Value* value : unit.needs.values) {
      const BoundaryTensor wanted = tensor_for(devices_[device], value);
      const ValueSource made = as_produced(wanted);
      sources.push_back(devices_[device].is_native || made.value == BoundaryValue(wanted) ? made
                                                                                          : convert(wanted));
    }
    for (const Dim& symbol : unit.needs.symbols)
      sources.push_back({part_of_[units_.producer_of(symbol)], symbol});
    const std::size_t part = find_or_add_part(device, sources);
    for (const ValueSource& source : sources) add_import(part, source);
    parts_[part].nodes = joined(std::move(parts_[part].nodes), unit.nodes);
    part_of_.push_back(part);
  }

  /// Returns the device's latest part, or a new one if any of `sources` comes from a later part.
  std::size_t find_or_add_part(std::size_t device, const std::vector<ValueSource>& sources) {
    std::optional<std::size_t>& latest = latest_[device];
    if (!latest ||
        std::ranges::any_of(sources, [&](const ValueSource& source) { return source.part > latest; })) {
      latest = parts_.size();
      parts_.push_back({device});
      sources_.emplace_back();
    }
    return *latest;
  }

  /// Adds the value to its part's exports, if it is not there yet.
  ValueSource add_export(const ValueSource& source) {
    if (!source.part) return source;
    std::vector<BoundaryValue>& exports = parts_[*source.part].boundary.exports;
    if (!contains(exports, source.value)) exports.push_back(source.value);
    return source;
  }

  void add_import(std::size_t part, const ValueSource& source) {
    std::vector<BoundaryValue>& imports = parts_[part].boundary.imports;
    if (source.part == part || contains(imports, source.value)) return;
    imports.push_back(source.value);
    sources_[part].push_back(add_export(source));
  }

  /// Imports the input symbols that a part cannot read from the shapes of its imported tensors.
  void import_symbols(std::size_t part) {
    Shape known;
    for (const BoundaryValue& value : parts_[part].boundary.imports) {
      const auto* tensor = std::get_if<BoundaryTensor>(&value);
      if (tensor != nullptr && !tensor->is_flat) known = joined(std::move(known), tensor->value->shape());
    }
    for (const Dim& symbol : input_symbols_) {
      if (!contains(known, symbol)) add_import(part, {std::nullopt, symbol});
    }
  }

  std::size_t edge_of(const ValueSource& source) const {
    const auto position = [](const auto& items, const auto& item) -> std::size_t {
      return std::ranges::find(items, item) - items.begin();
    };
    if (source.part)
      return first_edges_[*source.part] + position(parts_[*source.part].boundary.exports, source.value);
    const std::vector<graph::Value*> inputs = units_.function().body->arguments();
    const auto* tensor = std::get_if<BoundaryTensor>(&source.value);
    return tensor != nullptr ? position(inputs, tensor->value)
                             : inputs.size() + position(input_symbols_, std::get<Dim>(source.value));
  }

  const Units& units_;
  std::span<const DeviceInfo> devices_;
  std::vector<Dim> input_symbols_;

  std::vector<Subgraph> parts_;
  /// The source of each import of each part.
  std::vector<std::vector<ValueSource>> sources_;
  std::vector<ValueSource> conversions_;
  /// The part of each unit placed so far.
  std::vector<std::size_t> part_of_;
  /// The latest part on each device.
  std::vector<std::optional<std::size_t>> latest_;
  std::vector<std::size_t> first_edges_;
};

}  // namespace

Cut cut(const Units& units, const std::vector<std::size_t>& assignment, std::span<const DeviceInfo> devices) {
  return Cutter(units, devices).cut(assignment);
}

}  // namespace ingot::partition
