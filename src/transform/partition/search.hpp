#pragma once

#include "transform/partition/costs.hpp"

namespace ingot::partition {

struct Assignment {
  /// The site of each unit.
  std::vector<std::size_t> sites;
  /// The estimate for each site.
  std::vector<std::int64_t> bytes;
};

/// The best that it finds within the sites' memories, or nothing. It leaves sites spare where replicas on
/// those would do better than parts of their own.
std::optional<Assignment> assign(std::span<const UnitCosts> costs, std::span<const Site> sites);

}  // namespace ingot::partition
