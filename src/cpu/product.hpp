// Contractions as the CPU's schedules and its cost model see them.
#pragma once

#include "cpu/target.hpp"
#include "graph/attribute_text.hpp"
#include "ops/families.hpp"

namespace ingot::cpu {

/// The most vectors side by side in a register tile.
inline constexpr std::int64_t widest_tile = 4;

/// A contraction as a batch of matrix products. The result's axes are [batch..., rows..., columns], and the
/// second operand does not vary along the rows.
struct Product {
  explicit Product(const graph::Node& contraction);

  Shape batch;
  Shape rows;
  std::int64_t groups;
  Dim columns;  ///< of one group
  Shape depth;
  DType dtype;
};

/// Whether a node is a contraction that is as `pack_contractions` leaves one. Text from a user may not be.
bool is_packed(const graph::Node& node, const Target& target);

/// A positive value that a dim may well have.
inline std::int64_t typical(const Dim& dim) { return std::max<std::int64_t>(estimate(dim), 1); }

/// The first of `plans` for a node, unless the target's advisor knows better. `detail` tells the node from
/// others of its operator and types.
template <class Plan>
Plan advised(const Target& target, const std::string& topic, const graph::Node& node,
             const std::string& detail, const std::vector<Plan>& plans) {
  if (!target.advisor || plans.size() == 1) return plans.front();
  const auto types = mapped(node.operand_types(), [](const TensorType& type) { return to_string(type); });
  const auto arguments = joined(types, graph::spell_attributes(*node.op(), {}));
  const std::string subject =
      fmt::format("{}({}) -> {}{}", node.op()->name(), join(arguments), node.result()->type(), detail);
  const auto answers = mapped(plans, [](const Plan& plan) { return to_string(plan); });
  return plans.at(target.advisor({topic, subject, answers, node.origins}));
}

}  // namespace ingot::cpu
