// Loop fission for loops over sequences. A recurrent layer that is written as a plain loop multiplies one row
// of its input by weights in each iteration, and stores its state into one row of a tensor that it carries.
// If the loop visits every row, the products are hoisted into one, which reads the weights once. The carried
// tensor becomes a stacked result, which is not copied in every iteration:
//
//                                                    p = x·w
//   loop i < n {                                     ys = loop i < n {
//     h = tanh(x[i]·w + h·u)                   →       h = tanh(p[i] + h·u)
//     ys = concat(ys[:i], h, ys[i + 1:])               stack h
//   }                                                }
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

template <class Kind>
const Node* made_by(const Value* value) {
  return value->producer() != nullptr && value->producer()->as<Kind>() != nullptr ? value->producer()
                                                                                  : nullptr;
}

/// Whether `part` is `count` items from `start` along an axis of `whole`, and all of its other axes.
bool is_part(const Value* part, const Value* whole, std::size_t axis, const Dim& start, const Dim& count) {
  const Node* node = made_by<ops::Slice>(part);
  if (node == nullptr || node->operand(0) != whole) return false;
  ops::Slice expected(Index(whole->shape().size(), 0), Index(whole->shape().size(), 1), whole->shape());
  expected.starts[axis] = start;
  expected.shape[axis] = count;
  const ops::Slice& slice = *node->as<ops::Slice>();
  return slice.starts == expected.starts && slice.steps == expected.steps && slice.shape == expected.shape;
}

/// The products that can be hoisted out of a loop, and the carried values that can be stacked. The plan of
/// any other node is empty.
class HoistPlan {
 public:
  /// A product whose left operand is the current iteration's slice along an axis of `sequence`.
  struct Product {
    const Node* node;
    Value* sequence;
    std::int64_t axis;
  };

  explicit HoistPlan(const Node& node) {
    loop_ = node.as<ops::Loop>();
    if (loop_ == nullptr) return;
    body_ = node.regions().front().get();
    const Node* start = made_by<ops::Constant>(node.operand(0));
    if (start == nullptr || start->as<ops::Constant>()->value.integers() != Integers{1} ||
        !ops::never_breaks(*body_) || surely_at_most(loop_->count, 0) || !loop_->joins.empty())
      return;
    arguments_ = body_->arguments();
    for (const Node& each : body_->nodes()) consider_product(each);
    for (std::size_t i = 0; i < arguments_.size(); ++i) consider_carried(i);
  }

  bool is_empty() const { return products.empty() && rows.empty(); }
  bool is_inside(const Value* value) const {
    return value->producer() != nullptr ? &value->producer()->block() == body_ : contains(arguments_, value);
  }

  std::vector<Product> products;
  /// The row that each iteration stores into a carried value, by that value's position.
  std::map<std::size_t, Value*> rows;

 private:
  /// Whether a value is loop-invariant: defined outside the loop, or computed from such values in a few steps
  /// of constant shapes.
  bool is_invariant(const Value* value, int steps = 3) const {
    if (!is_inside(value)) return true;
    const Node* node = value->producer();
    return node != nullptr && steps > 0 && node->regions().empty() && !node->op()->takes_objects() &&
           node->results().size() == 1 && to_integers(graph::dims_of(*node->op())) &&
           std::ranges::all_of(node->operands(), [&](const Value* operand) {
             return to_integers(operand->shape()) && is_invariant(operand, steps - 1);
           });
  }

  void consider_product(const Node& node) {
    if (node.as<ops::MatMul>() == nullptr) return;
    const Value* left = node.operand(0);
    const Value* weights = node.operand(1);
    if (weights->shape().size() != 2 || weights->shape()[0] != left->shape().back() || !is_invariant(weights))
      return;
    const Value* items = made_by<ops::Reshape>(left) != nullptr ? left->producer()->operand(0) : left;
    if (made_by<ops::Slice>(items) == nullptr || items->type().elements() != left->type().elements()) return;
    Value* sequence = items->producer()->operand(0);
    if (!std::ranges::all_of(left->shape(), [&](const Dim& dim) {
          return dim.is_constant() || contains(items->shape(), dim);
        }))
      return;
    for (const std::int64_t axis : count_from(0, std::ssize(sequence->shape()))) {
      if (sequence->shape()[axis] == loop_->count && is_part(items, sequence, axis, loop_->counter, 1) &&
          is_invariant(sequence))
        products.push_back({&node, sequence, axis});
    }
  }

  void consider_carried(std::size_t number) {
    const Value* old = arguments_[number];
    const Node* next = made_by<ops::Concat>(body_->results()[number]);
    if (next == nullptr || next->as<ops::Concat>()->axis != 0 || next->operands().size() != 3) return;
    const Dim& iteration = loop_->counter;
    const auto is_read_once = [](const Value* value) { return value->uses().size() == 1; };
    // Nothing else may read the carried value, since a stack lacks the rows that are not yet written.
    if (old->uses().size() == 2 && old->shape()[0] == loop_->count && is_read_once(next->result()) &&
        is_part(next->operand(0), old, 0, 0, iteration) && is_read_once(next->operand(0)) &&
        is_part(next->operand(2), old, 0, iteration + 1, loop_->count - iteration - 1) &&
        is_read_once(next->operand(2)))
      rows.emplace(number, next->operand(1));
  }

  const ops::Loop* loop_ = nullptr;
  const Block* body_ = nullptr;
  std::vector<Value*> arguments_;
};

/// Copies a function, and rebuilds each loop whose plan is not empty.
class Hoister final : public Copier {
 public:
  using Copier::Copier;

 private:
  Terms copy_node(const Node& node, const Terms& operands) override {
    if (const auto found = hoisted_rows_.find(&node); found != hoisted_rows_.end()) return {found->second};
    const HoistPlan plan(node);
    return plan.is_empty() ? Copier::copy_node(node, operands) : rebuild(node, plan, operands);
  }

  /// Returns an invariant value outside the loop, and copies its computation there if need be.
  Term copy_outside(const HoistPlan& plan, Value* value) {
    if (!plan.is_inside(value)) return remapped(value);
    const Node& node = *value->producer();
    return Copier::copy_node(
        node, mapped(node.operands(), [&](Value* each) { return copy_outside(plan, each); }))[0];
  }

  Term multiply_all(const HoistPlan& plan, const HoistPlan::Product& product) {
    const Term sequence = ops::move_axis(copy_outside(plan, product.sequence), product.axis, 0);
    const Shape left = remapped(product.node->operand(0)->shape());
    const Term weights = copy_outside(plan, product.node->operand(1));
    return builder().add(product.node->op(),
                         {ops::reshape(sequence, joined({sequence.dim(0)}, left)), weights});
  }

  Terms rebuild(const Node& node, const HoistPlan& plan, const Terms& operands) {
    const ops::Loop& loop = *node.as<ops::Loop>();
    const Terms products =
        mapped(plan.products, [&](const HoistPlan::Product& each) { return multiply_all(plan, each); });
    const auto without_stacked = [&](const Terms& values) {
      Terms kept;
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!plan.rows.contains(i)) kept.push_back(values[i]);
      }
      return kept;
    };
    const auto with_stacked = [&](Terms kept, const Terms& stacked) {
      auto next = stacked.begin();
      for (const auto& [number, row] : plan.rows) kept.insert(kept.begin() + number, *next++);
      return kept;
    };

    const auto iterate = [&](const Dim& iteration, const Terms& carried) {
      replace(loop.counter, iteration);
      for (std::size_t i = 0; i < products.size(); ++i)
        hoisted_rows_[plan.products[i].node] = ops::take_row(products[i], iteration);
      // The stacked values get placeholders, whose readers are all dead.
      const Terms placeholders = mapped(plan.rows, [&](const auto& row) { return operands[row.first]; });
      const Terms next = copy_block(*node.regions().front(), with_stacked(carried, placeholders));
      return joined(without_stacked(next), mapped(plan.rows, [&](const auto& row) {
                      return ops::take_row(remapped(row.second), 0);
                    }));
    };
    const std::size_t stacked = node.results().size() - operands.size() + plan.rows.size();
    const Terms results =
        ops::loop(symbols(), remapped(loop.count), without_stacked(operands), iterate, stacked);
    const std::size_t others = results.size() - plan.rows.size();
    return with_stacked(part(results, 0, others), part(results, others, results.size()));
  }

  /// The current iteration's row of each hoisted product.
  std::unordered_map<const Node*, Term> hoisted_rows_;
};

}  // namespace

void hoist_sequences(graph::Function& function) {
  const auto gains = [](const Node* node) { return !HoistPlan(*node).is_empty(); };
  if (std::ranges::none_of(all_nodes(*function.body), gains)) return;
  function = copy_of<Hoister>(function);
  eliminate_dead_code(function);
}

}  // namespace ingot::passes
