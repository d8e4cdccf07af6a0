#include "transform/fuse/predicates.hpp"

#include <ranges>
#include <unordered_set>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/fuse/element_reads.hpp"
#include "transform/fuse/fusibility.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Node;
using graph::Value;

bool applies(const Function& function, const Node& node) {
  return node.as<Map>() != nullptr && &node.as<Map>()->function == &function;
}

/// Whether a value is boolean and not empty, with at most one dim that is not 1.
bool can_be_flag(const Value* value) {
  return value->dtype() == DType::boolean && !contains(value->shape(), 0) &&
         std::ranges::count(value->shape(), Dim(1)) + 1 >= std::ssize(value->shape());
}

/// Returns the predicate under which a condition is true, looking through reshapes and negations.
Predicate predicate_of(Value* condition) {
  Predicate predicate{condition, true};
  while (const Node* node = predicate.flag->producer()) {
    const bool negates = applies(bit_not, *node);
    if (!negates && (node->as<Reshape>() == nullptr || !can_be_flag(node->operand(0)))) break;
    predicate = {node->operand(0), predicate.polarity != negates};
  }
  return predicate;
}

/// Returns the row axes of a node's operands, if it computes each row along `axis` from the same row of them.
std::optional<std::vector<RowAxis>> operand_rows(const Node& node, std::int64_t axis) {
  const Shape& shape = node.result()->shape();
  const auto* reduction = node.as<Reduction>();
  const Index all =
      symbolic_index(joined(shape, reduction != nullptr ? reduction->domain(node.operand_types()) : Shape()));
  const auto reads = reads_of(node, part(all, 0, shape.size()), part(all, shape.size(), all.size()));
  if (!reads) return std::nullopt;
  const auto has_row = [&](const Dim& dim) { return mentions(dim, all[axis]); };
  std::vector<RowAxis> axes(node.operands().size());
  for (const auto& [operand, index, conditions] : *reads) {
    const auto uses = std::ranges::count_if(joined(index, conditions), has_row);
    if (uses == 0) continue;
    const std::int64_t own = std::ranges::find(index, all[axis]) - index.begin();
    if (uses > 1 || own == std::ssize(index) || node.operand(operand)->shape()[own] != shape[axis])
      return std::nullopt;
    axes[operand] = own;
  }
  // A contraction's second operand is packed by now, so its rows cannot be gathered.
  if (node.as<Contraction>() != nullptr && axes[1]) return std::nullopt;
  return std::ranges::any_of(axes, &RowAxis::has_value) ? std::optional(axes) : std::nullopt;
}

bool can_be_skipped(const Node& node) {
  return node.is_used() && !has_effects(node) && node.op()->defined_symbols().empty() &&
         node.as<Generator>() == nullptr && (!unpacks(node) || node.result()->uses().size() == 1) &&
         std::ranges::all_of(types_of(node.results()), &ValueType::is_tensor);
}

class PredicateAnalysis {
 public:
  explicit PredicateAnalysis(graph::Block& block) {
    for (const Node& node : block.nodes()) {
      if (applies(select, node) && can_be_flag(node.operand(0)))
        flags_.insert(predicate_of(node.operand(0)).flag);
    }
    if (flags_.empty()) return;
    for (const Node& node : std::views::reverse(block.nodes())) {
      for (const Node* nested : nested_nodes(node)) holders_[nested] = &node;
      if (auto found = can_be_skipped(node) ? need_of_node(node) : std::nullopt)
        predicated.emplace(&node, std::move(*found));
    }
  }

  std::unordered_map<const Node*, Predicated> predicated;

 private:
  /// Returns the predicate under which a node is needed, if all its uses agree on one.
  std::optional<Predicated> need_of_node(const Node& node) const {
    std::optional<Predicated> common;
    for (const Value* result : node.results()) {
      if (flags_.contains(result)) return std::nullopt;
      for (const graph::Use& use : result->uses()) {
        const auto need = need_of(use);
        if (!need || (common && (common->predicate != need->predicate || common->axis != need->axis)))
          return std::nullopt;
        common = need;
      }
    }
    if (!common || !common->axis) return common;
    const auto axes = node.results().size() == 1 ? operand_rows(node, *common->axis) : std::nullopt;
    return axes ? std::optional(Predicated{common->predicate, common->axis, *axes}) : std::nullopt;
  }

  /// Returns the predicate under which a use needs its value, or nullopt if it always does. If two flags
  /// apply, the later one counts.
  std::optional<Predicated> need_of(const graph::Use& use) const {
    const auto holder = holders_.find(use.node);
    const auto reader = predicated.find(holder != holders_.end() ? holder->second : use.node);
    if (reader == predicated.end()) return holder == holders_.end() ? need_of_arm(use) : std::nullopt;
    const auto& [predicate, axis, operand_axes] = reader->second;
    if (!axis) return Predicated{predicate};
    if (!operand_axes[use.operand]) return std::nullopt;
    return Predicated{predicate, operand_axes[use.operand]};
  }

  /// Returns the predicate under which a `select` reads one of its arms. `and` and `or` with a flag count as
  /// selects too.
  std::optional<Predicated> need_of_arm(const graph::Use& use) const {
    const Node& node = *use.node;
    const bool selects = applies(select, node) && use.operand != 0;
    if (!selects && !applies(bit_and, node) && !applies(bit_or, node)) return std::nullopt;
    Value* condition = node.operand(selects ? 0 : 1 - use.operand);
    if (!can_be_flag(condition)) return std::nullopt;
    Predicate predicate = predicate_of(condition);
    if (!flags_.contains(predicate.flag)) return std::nullopt;
    // Operand 2 of a `select`, and the other operand of an `or`, matter where the condition is false.
    if (use.operand == 2 || applies(bit_or, node)) predicate.polarity = !predicate.polarity;
    if (!predicate.is_by_rows()) return Predicated{predicate};

    const Shape& shape = node.operand(use.operand)->shape();
    const auto rows = std::ranges::find_if(condition->shape(), [](const Dim& dim) { return dim != 1; });
    const std::int64_t axis = std::ssize(shape) - (condition->shape().end() - rows);
    return axis >= 0 && shape[axis] == *rows ? std::optional(Predicated{predicate, axis}) : std::nullopt;
  }

  std::unordered_set<const Value*> flags_;
  /// For each node in a region, the node of the block that holds it.
  std::unordered_map<const Node*, const Node*> holders_;
};

}  // namespace

std::unordered_map<const Node*, Predicated> find_predicated(graph::Block& block) {
  return PredicateAnalysis(block).predicated;
}

}  // namespace ingot::passes
