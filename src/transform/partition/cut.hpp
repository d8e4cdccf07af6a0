// From a site for each unit to pieces, and the wires between them.
#pragma once

#include <span>

#include "transform/partition/border.hpp"
#include "transform/partition/site.hpp"

namespace ingot::partition {

struct Piece {
  std::size_t site;
  /// Of the whole function, in its order. A piece that only changes layouts has none.
  Nodes nodes{};
  Border border{};
  /// The wire of each import, numbered as in runtime/module/plan.hpp.
  std::vector<std::size_t> wires{};
};

struct Cut {
  /// Each takes only what those before it give.
  std::vector<Piece> pieces;
  /// The wire of each of the function's outputs.
  std::vector<std::size_t> outputs;
};

/// `assignment` has the site of each unit.
Cut cut(const Units& units, const std::vector<std::size_t>& assignment, std::span<const Site> sites);

}  // namespace ingot::partition
