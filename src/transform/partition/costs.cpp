#include "transform/partition/costs.hpp"

#include <numeric>
#include <unordered_set>

#include "ir/ops/generators.hpp"

namespace ingot::partition {
namespace {

/// Whether a part of such nodes learns all its dims from the shapes of its inputs.
bool has_plain_dims(const Unit& unit, const std::vector<Dim>& input_symbols) {
  std::vector<Dim> given;
  for (const graph::Value* value : unit.needs.values) given = joined(std::move(given), value->shape());
  const auto is_plain = [&](const Dim& dim) {
    return dim.is_constant() || (contains(input_symbols, dim) && contains(given, dim));
  };
  return std::ranges::all_of(given, is_plain) &&
         std::ranges::all_of(joined(unit.needs.floating, unit.nodes), [&](const graph::Node* node) {
           return node->regions().empty() && node->op()->defined_symbols().empty() &&
                  std::ranges::all_of(graph::dims_of(*node->op()), is_plain) &&
                  std::ranges::all_of(node->results(), [&](const graph::Value* result) {
                    return std::ranges::all_of(result->shape(), is_plain);
                  });
         });
}

bool answers_to(const Unit& unit, const std::string& name) {
  return std::ranges::any_of(unit.nodes, [&](const graph::Node* node) {
    return node->op()->name() == name || contains(node->origins, name);
  });
}

class Estimator {
 public:
  Estimator(const Units& units, std::span<const Site> sites, const Typical& typical)
      : units_(units), sites_(sites), typical_(typical), input_symbols_(units.function().input_symbols()) {}

  std::vector<UnitCosts> estimate() {
    const std::vector<std::int64_t> crossing = crossing_bytes();
    std::vector<UnitCosts> costs;
    for (const Unit& unit : units_.all()) {
      const std::int64_t constants = new_constant_bytes(unit);
      const auto offers = mapped(sites_, [&](const Site& site) {
        return can_take(site, unit) ? std::optional(offer(site, unit, constants)) : std::nullopt;
      });
      if (std::ranges::none_of(offers, &std::optional<Offer>::has_value))
        fail("none of the devices runs {}; add a cpu to them", describe(*unit.nodes.front()));
      costs.push_back({offers, working_bytes(unit), crossing[costs.size()], fuses_backward(costs.size())});
    }
    return costs;
  }

 private:
  bool can_take(const Site& site, const Unit& unit) const {
    if (!site.takes_objects &&
        std::ranges::any_of(unit.nodes, [](auto* node) { return involves_objects(*node); }))
      return false;
    if (unit.nodes.front()->as<ops::Constant>() != nullptr) return site.is_general;
    // Every general part checks the requirements on the inputs' dims, so then there must be one.
    const bool must_check = &unit == &units_[0] && !units_.requirements_after(nullptr).empty();
    if (!site.is_general && (must_check || !has_plain_dims(unit, input_symbols_))) return false;
    return std::ranges::all_of(joined(unit.needs.floating, unit.nodes), [&](const graph::Node* node) {
      return node->as<ops::Constant>() != nullptr || site.supports(*node);
    });
  }

  Offer offer(const Site& site, const Unit& unit, std::int64_t constants) const {
    Offer result{0, unit.nodes.size() == 1 && constants > 0 ? site.weight_bytes(*unit.nodes[0], constants)
                                                            : constants};
    for (const graph::Value* value : unit.needs.values) {
      if (value->producer() == nullptr) result.seconds += site.transfer_seconds(typical_.bytes(value));
    }
    for (const graph::Node* node : unit.nodes) {
      if (node->as<ops::Constant>() == nullptr) result.seconds += site.seconds(*node);
      for (graph::Value* value : node->results()) {
        if (contains(units_.function().body->results(), value))
          result.seconds += site.transfer_seconds(typical_.bytes(value));
      }
    }
    return result;
  }

  /// A constant counts for its first user alone. If others go elsewhere, compiling their parts shows that.
  std::int64_t new_constant_bytes(const Unit& unit) {
    std::int64_t bytes = 0;
    const auto count = [&](const graph::Node& node) {
      const auto* constant = node.as<ops::Constant>();
      if (constant != nullptr && !constant->value.is_splat() && counted_.insert(&node).second)
        bytes += constant->value.bytes();
    };
    for (const graph::Node* node : joined(unit.needs.floating, unit.nodes)) {
      count(*node);
      for (const auto& region : node->regions())
        for_each_block(*region,
                       [&](const graph::Block& block) { std::ranges::for_each(block.nodes(), count); });
    }
    return bytes;
  }

  /// What is computed elementwise or only moved seldom takes memory of its own.
  std::int64_t working_bytes(const Unit& unit) const {
    if (is_light(*unit.nodes.back())) return 0;
    std::int64_t bytes = 0;
    for (const graph::Value* value : joined(unit.needs.values, unit.nodes.back()->results())) {
      if (value->producer() != nullptr) bytes += typical_.bytes(value);
    }
    return bytes;
  }

  static bool is_light(const graph::Node& node) {
    return node.as<ops::Elementwise>() != nullptr || node.as<ops::Movement>() != nullptr;
  }

  bool fuses_backward(std::size_t unit) const {
    return is_light(*units_[unit].nodes.front()) &&
           std::ranges::any_of(units_[unit].needs.values, [&](const graph::Value* value) {
             return unit > 0 && units_.maker_of(value) == unit - 1;
           });
  }

  std::vector<std::int64_t> crossing_bytes() const {
    std::vector<std::int64_t> bytes(units_.size() + 1);
    std::unordered_set<const graph::Value*> used_later;
    for (std::size_t unit = units_.size(); unit-- > 0;) {
      for (const graph::Value* value : units_[unit].needs.values) {
        const std::optional<std::size_t> maker = units_.maker_of(value);
        if (!maker || !used_later.insert(value).second) continue;
        bytes[*maker + 1] += typical_.bytes(value);
        bytes[unit + 1] -= typical_.bytes(value);
      }
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  }

  const Units& units_;
  std::span<const Site> sites_;
  const Typical& typical_;
  std::vector<Dim> input_symbols_;
  std::unordered_set<const graph::Node*> counted_;
};

/// A pin takes those of its units that its site can. A node's pin overrules its operator's.
void apply_pins(const Units& units, std::span<const Site> sites, const Pins& pins,
                std::vector<UnitCosts>& costs) {
  std::vector<const Pins::value_type*> holders(units.size());
  const auto is_operator = [&](const Pins::value_type& pin, std::size_t unit) {
    return std::ranges::any_of(units[unit].nodes,
                               [&](auto* node) { return node->op()->name() == pin.first; });
  };
  for (const Pins::value_type& pin : pins) {
    const auto& [name, site] = pin;
    if (site < 0 || site >= std::ssize(sites))
      fail("{} is pinned to device {}, and the devices go from 0 to {}", quote(name), site, sites.size() - 1);
    bool is_known = false;
    bool is_met = false;
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
      if (!answers_to(units[unit], name)) continue;
      is_known = true;
      if (!costs[unit].offers[site]) continue;
      is_met = true;
      const Pins::value_type*& holder = holders[unit];
      if (holder != nullptr && holder->second != site &&
          is_operator(*holder, unit) == is_operator(pin, unit)) {
        fail("{} and {} are pinned to different devices, but have become one {}", quote(holder->first),
             quote(name), units[unit].nodes.front()->op()->name());
      }
      if (holder == nullptr || is_operator(*holder, unit)) holder = &pin;
    }
    if (!is_known) {
      fail(
          "{} is pinned, but no node or operator of that name is left after optimization; `ingot show "
          "--json` "
          "lists those of each part",
          quote(name));
    }
    if (!is_met) fail("{} is pinned to {}, which does not run it", quote(name), sites[site].name);
  }
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    for (std::int64_t site = 0; holders[unit] != nullptr && site < std::ssize(sites); ++site) {
      if (site != holders[unit]->second) costs[unit].offers[site].reset();
    }
  }
}

}  // namespace

std::vector<UnitCosts> estimate_costs(const Units& units, std::span<const Site> sites, const Pins& pins,
                                      const Typical& typical) {
  std::vector<UnitCosts> costs = Estimator(units, sites, typical).estimate();
  apply_pins(units, sites, pins, costs);
  return costs;
}

}  // namespace ingot::partition
