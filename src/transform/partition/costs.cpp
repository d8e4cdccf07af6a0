#include "transform/partition/costs.hpp"

#include <numeric>
#include <unordered_set>

#include "ir/ops/generators.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::partition {
namespace {

/// Whether every dim in a unit is a constant or an input symbol that appears in the shapes of the unit's
/// operands. A plug-in's part has no other way to learn a dim.
bool has_plain_dims(const Unit& unit, const std::vector<Dim>& input_symbols) {
  std::vector<Dim> given;
  for (const graph::Value* value : unit.needs.values) given = joined(std::move(given), value->shape());
  const auto is_plain = [&](const Dim& dim) {
    return dim.is_constant() || (contains(input_symbols, dim) && contains(given, dim));
  };
  return std::ranges::all_of(given, is_plain) &&
         std::ranges::all_of(joined(unit.needs.rematerialized, unit.nodes), [&](const graph::Node* node) {
           return node->regions().empty() && node->op()->defined_symbols().empty() &&
                  std::ranges::all_of(graph::dims_of(*node->op()), is_plain) &&
                  std::ranges::all_of(node->results(), [&](const graph::Value* result) {
                    return std::ranges::all_of(result->shape(), is_plain);
                  });
         });
}

bool matches_name(const Unit& unit, const std::string& name) {
  return std::ranges::any_of(unit.nodes, [&](const graph::Node* node) {
    return node->op()->name() == name || contains(node->origins, name);
  });
}

class Estimator {
 public:
  Estimator(const Units& units, std::span<const DeviceInfo> devices)
      : units_(units), devices_(devices), input_symbols_(units.function().input_symbols()) {}

  std::vector<UnitCosts> estimate() {
    const std::vector<std::int64_t> crossing = crossing_bytes();
    std::vector<UnitCosts> costs;
    for (const Unit& unit : units_.all()) {
      const std::int64_t constants = new_constant_bytes(unit);
      const auto by_device = mapped(devices_, [&](const DeviceInfo& device) {
        return can_run(device, unit) ? std::optional(cost(device, unit, constants)) : std::nullopt;
      });
      if (std::ranges::none_of(by_device, &std::optional<DeviceCost>::has_value))
        fail("none of the devices runs {}; add a cpu to them", describe(*unit.nodes.front()));
      costs.push_back({by_device, working_bytes(unit), crossing[costs.size()], fuses_backward(costs.size())});
    }
    return costs;
  }

 private:
  bool can_run(const DeviceInfo& device, const Unit& unit) const {
    if (!device.takes_objects &&
        std::ranges::any_of(unit.nodes, [](auto* node) { return involves_objects(*node); }))
      return false;
    if (unit.nodes.front()->as<ops::Constant>() != nullptr) return device.is_native;
    // Only native parts check the requirements on the inputs' dims. If there are any, the first unit must go
    // to a native device, so that some part does.
    const bool must_check = &unit == &units_[0] && !units_.requirements_after(nullptr).empty();
    if (!device.is_native && (must_check || !has_plain_dims(unit, input_symbols_))) return false;
    return std::ranges::all_of(joined(unit.needs.rematerialized, unit.nodes), [&](const graph::Node* node) {
      return node->as<ops::Constant>() != nullptr || device.supports(*node);
    });
  }

  DeviceCost cost(const DeviceInfo& device, const Unit& unit, std::int64_t constants) const {
    DeviceCost result{0, unit.nodes.size() == 1 && constants > 0
                             ? device.weight_bytes(*unit.nodes[0], constants)
                             : constants};
    for (const graph::Value* value : unit.needs.values) {
      if (value->producer() == nullptr) result.seconds += device.transfer_seconds(ops::typical_bytes(value));
    }
    for (const graph::Node* node : unit.nodes) {
      if (node->as<ops::Constant>() == nullptr) result.seconds += device.seconds(*node);
      for (graph::Value* value : node->results()) {
        if (contains(units_.function().body->results(), value))
          result.seconds += device.transfer_seconds(ops::typical_bytes(value));
      }
    }
    return result;
  }

  /// Returns the bytes of the constants that this unit is the first to use. If later users go to other
  /// devices, their copies are discovered when the parts are compiled.
  std::int64_t new_constant_bytes(const Unit& unit) {
    std::int64_t bytes = 0;
    const auto count = [&](const graph::Node* node) {
      const auto* constant = node->as<ops::Constant>();
      if (constant != nullptr && !constant->value.is_splat() && counted_.insert(node).second)
        bytes += constant->value.bytes();
    };
    for (const graph::Node* node : joined(unit.needs.rematerialized, unit.nodes)) {
      count(node);
      std::ranges::for_each(nested_nodes(*node), count);
    }
    return bytes;
  }

  /// Elementwise and movement nodes count as 0: they are usually fused, and need no memory of their own.
  std::int64_t working_bytes(const Unit& unit) const {
    if (is_fusible(*unit.nodes.back())) return 0;
    std::int64_t bytes = 0;
    for (const graph::Value* value : joined(unit.needs.values, unit.nodes.back()->results())) {
      if (value->producer() != nullptr) bytes += ops::typical_bytes(value);
    }
    return bytes;
  }

  static bool is_fusible(const graph::Node& node) {
    return node.as<ops::Elementwise>() != nullptr || node.as<ops::Movement>() != nullptr;
  }

  bool fuses_backward(std::size_t unit) const {
    return is_fusible(*units_[unit].nodes.front()) &&
           std::ranges::any_of(units_[unit].needs.values, [&](const graph::Value* value) {
             return unit > 0 && units_.producer_of(value) == unit - 1;
           });
  }

  /// Returns the bytes that are live just before each unit, as the prefix sum of a difference array.
  std::vector<std::int64_t> crossing_bytes() const {
    std::vector<std::int64_t> bytes(units_.size() + 1);
    std::unordered_set<const graph::Value*> used_later;
    for (std::size_t unit = units_.size(); unit-- > 0;) {
      for (const graph::Value* value : units_[unit].needs.values) {
        const std::optional<std::size_t> producer = units_.producer_of(value);
        if (!producer || !used_later.insert(value).second) continue;
        bytes[*producer + 1] += ops::typical_bytes(value);
        bytes[unit + 1] -= ops::typical_bytes(value);
      }
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  }

  const Units& units_;
  std::span<const DeviceInfo> devices_;
  std::vector<Dim> input_symbols_;
  std::unordered_set<const graph::Node*> counted_;
};

/// Removes the costs on all other devices from each pinned unit. A pin applies to those of its units that its
/// device can run. A pin by node name overrides all pins by operator.
void apply_pins(const Units& units, std::span<const DeviceInfo> devices, const Pins& pins,
                std::vector<UnitCosts>& costs) {
  using Pin = Pins::value_type;
  std::vector<std::vector<const Pin*>> pins_of(units.size());
  for (const Pin& pin : pins) {
    const auto& [name, device] = pin;
    if (device < 0 || device >= std::ssize(devices))
      fail("{} is pinned to device {}, and the devices go from 0 to {}", quote(name), device,
           devices.size() - 1);
    bool is_known = false;
    bool is_met = false;
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
      if (!matches_name(units[unit], name)) continue;
      is_known = true;
      if (!costs[unit].by_device[device]) continue;
      is_met = true;
      pins_of[unit].push_back(&pin);
    }
    if (!is_known) {
      fail(
          "{} is pinned, but no node or operator of that name is left after optimization; "
          "`ingot show --json` lists those of each part",
          quote(name));
    }
    if (!is_met) fail("{} is pinned to {}, which does not run it", quote(name), devices[device].name);
  }
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    std::vector<const Pin*>& own = pins_of[unit];
    const auto is_by_operator = [&](const Pin* pin) {
      return std::ranges::any_of(units[unit].nodes,
                                 [&](auto* node) { return node->op()->name() == pin->first; });
    };
    if (!std::ranges::all_of(own, is_by_operator)) std::erase_if(own, is_by_operator);
    for (const Pin* pin : own) {
      if (pin->second != own.front()->second)
        fail("{} and {} are pinned to different devices, but have become one {}", quote(own.front()->first),
             quote(pin->first), units[unit].nodes.front()->op()->name());
    }
    for (std::int64_t device = 0; !own.empty() && device < std::ssize(devices); ++device) {
      if (device != own.front()->second) costs[unit].by_device[device].reset();
    }
  }
}

}  // namespace

std::vector<UnitCosts> estimate_costs(const Units& units, std::span<const DeviceInfo> devices,
                                      const Pins& pins) {
  std::vector<UnitCosts> costs = Estimator(units, devices).estimate();
  apply_pins(units, devices, pins, costs);
  return costs;
}

}  // namespace ingot::partition
