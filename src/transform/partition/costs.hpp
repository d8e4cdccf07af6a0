// What each unit would cost on each site.
#pragma once

#include "transform/partition/site.hpp"
#include "transform/partition/typical.hpp"
#include "transform/partition/units.hpp"

namespace ingot::partition {

/// For a source node or an operator, by name, the position of its site.
using Pins = std::map<std::string, std::int64_t>;

struct Offer {
  /// With the transfers of the function's own inputs and outputs.
  double seconds;
  std::int64_t weight_bytes;
};

struct UnitCosts {
  /// One for each site. There is none from a site that cannot take the unit, or that a pin rules out.
  std::vector<std::optional<Offer>> offers;
  /// Of its operands and results.
  std::int64_t working_bytes;
  /// What units before it have made for it and those after it: a cut just before it moves that.
  std::int64_t crossing_bytes;
  /// Whether it would share a kernel with the unit before it.
  bool fuses_backward;
};

/// Throws if no site can take some unit, or if a pin cannot be met.
std::vector<UnitCosts> estimate_costs(const Units& units, std::span<const Site> sites, const Pins& pins,
                                      const Typical& typical);

}  // namespace ingot::partition
