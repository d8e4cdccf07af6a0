#include "measure/work.hpp"

#include <ranges>

#include "ops/operation_count.hpp"
#include "ops/winograd.hpp"

namespace ingot::measure {
namespace {

/// Those of the convolution that it stands for, whose window has `points - tile + 1` taps along each axis.
Dim direct_operations_of(const graph::Node& node, const ops::WinogradConv& winograd) {
  const Shape& weights = node.operand(1)->shape();
  const Integers points = winograd.points(weights);
  Dim summands = node.result()->type().elements() * winograd.channels(weights);
  for (std::size_t axis = 0; axis < points.size(); ++axis) summands *= points[axis] - winograd.tile[axis] + 1;
  return 2 * summands;
}

}  // namespace

Operations count_operations(const graph::Node& fused) {
  Operations total;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    const Dim performed = ops::operations_of(node);
    const auto* winograd = node.as<ops::WinogradConv>();
    total.defined += winograd != nullptr ? direct_operations_of(node, *winograd) : performed;
    // A dot takes as many products as fill a sum's width.
    const bool dots = node.as<ops::Contraction>() != nullptr && node.as<ops::Contraction>()->widens;
    total.performed +=
        dots ? performed * size_of(node.operand(0)->dtype()) / size_of(node.result()->dtype()) : performed;
  }
  return total;
}

// A movement reads no more elements than it gives, so a lookup is not charged for its whole table.
std::vector<Dim> count_bytes_read(const graph::Node& fused) {
  const graph::Block& body = *fused.regions().front();
  std::unordered_map<const graph::Value*, Dim> wanted;
  for (const graph::Node& node : std::views::reverse(body.nodes())) {
    for (const graph::Value* operand : node.operands()) {
      const Dim all = operand->type().elements();
      const bool moves = node.as<ops::Movement>() != nullptr;
      wanted[operand] = moves ? min(all, wanted[operand] + wanted[node.result()]) : all;
    }
  }
  return mapped(body.arguments(),
                [&](const graph::Value* argument) { return wanted[argument] * size_of(argument->dtype()); });
}

}  // namespace ingot::measure
