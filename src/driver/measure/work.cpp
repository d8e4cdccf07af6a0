#include "driver/measure/work.hpp"

#include <ranges>

#include "backend/loops/cost_terms.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::measure {
namespace {

/// Counts the operations of the products in Winograd's transformed domain, which are most of its work.
Dim plane_operations_of(const graph::Node& node, const ops::WinogradConv& winograd) {
  const Shape& weights = node.operand(1)->shape();
  return 2 * product(winograd.patches(node.result()->shape())) * product(to_shape(winograd.points(weights))) *
         winograd.channels(weights) * weights.back();
}

}  // namespace

Operations count_operations(const graph::Node& fused) {
  Operations total;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    const Dim defined = ops::operations_of(node);
    const auto* winograd = node.as<ops::WinogradConv>();
    const Dim performed = winograd != nullptr ? plane_operations_of(node, *winograd) : defined;
    total.defined += defined;
    total.performed += performed / loops::dot_depth(node);
  }
  return total;
}

// A movement reads no more elements than it returns, so a lookup is not charged for its whole table.
std::vector<Dim> count_bytes_read(const graph::Node& fused) {
  const graph::Block& body = *fused.regions().front();
  std::unordered_map<const graph::Value*, Dim> wanted;
  for (const graph::Node& node : std::views::reverse(body.nodes())) {
    // Beside its planes, a Winograd convolution reads its taps only for the rare patch that it sums directly.
    const std::size_t read = node.as<ops::WinogradConv>() != nullptr ? 3 : node.operands().size();
    for (const graph::Value* operand : part(node.operands(), 0, read)) {
      const Dim all = operand->type().elements();
      const bool moves = node.as<ops::Movement>() != nullptr;
      wanted[operand] = moves ? min(all, wanted[operand] + wanted[node.result()]) : all;
    }
  }
  return mapped(body.arguments(),
                [&](const graph::Value* argument) { return wanted[argument] * size_of(argument->dtype()); });
}

}  // namespace ingot::measure
