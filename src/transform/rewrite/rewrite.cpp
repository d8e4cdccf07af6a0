// The rewriter is a greedy peephole optimizer. It walks each block once with a cursor, and tries only the
// rules whose pattern admits the node's operator. A rule builds its replacement just before the node, and the
// cursor then steps back to the first new node. So operands are always rewritten before their users:
//
//   a = x * 1;  b = power(a, 2)   →   b = power(x, 2)   →   b = x * x
//
// The rewriter also erases dead nodes, so dead-code elimination is a rewrite with no rules.
#include "transform/rewrite/rewrite.hpp"

#include <unordered_set>

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"
#include "support/stopping.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;
using Cursor = std::list<Node>::iterator;

/// Builds a replacement pattern. Arithmetic on numbers alone, such as `1 / c`, is folded.
Term instantiate(const Pattern& pattern, const Match& found) {
  if (const Term matched = found[pattern]) return matched;
  if (pattern.is_number()) return ops::scalar_like(found.root(), found.number(pattern));
  invariant(pattern->op != nullptr, "a replacement has a wildcard or a family that its pattern lacks");
  const Terms operands =
      mapped(pattern->operands, [&](const Pattern& part) { return instantiate(part, found); });
  const auto* map = dynamic_cast<const ops::Map*>(pattern->op.get());
  const Term result =
      map != nullptr ? map->function(operands) : found.root().builder().add(pattern->op, operands);
  return std::ranges::all_of(pattern->operands, &Pattern::is_number) ? folded(result) : result;
}

class Rewriter {
 public:
  Rewriter(Block& block, const Rules& rules) : block_(block), rules_(rules) {}

  void run() {
    for (cursor_ = block_.nodes().begin(); cursor_ != block_.nodes().end();) {
      check_stop();
      Node& node = *cursor_;
      if (is_dead(node)) {
        erase(node, {});
      } else if (!node.regions().empty() || node.results().size() != 1 || node.op()->takes_objects() ||
                 !replace(node)) {
        for (const auto& region : node.regions()) Rewriter(*region, rules_).run();
        ++cursor_;
      }
    }
  }

 private:
  /// Applies the first rule that fits, and moves the cursor to what it built. Returns whether there was one.
  bool replace(Node& node) {
    graph::Builder builder(node);
    const std::size_t size = block_.nodes().size();
    for (const Rule& rule : rules_) {
      if (!rule.pattern.admits(*node.op())) continue;
      const Term replacement = rule.apply(builder.term(node.result()));
      std::size_t built = block_.nodes().size() - size;
      if (!replacement) {
        for (; built > 0; --built) block_.erase(*std::prev(cursor_));
        continue;
      }
      std::vector<Node*> new_nodes;
      for (; built > 0; --built) new_nodes.push_back(&*--cursor_);
      node.result()->replace_uses_with(replacement.value());
      erase(node, new_nodes);
      return true;
    }
    return false;
  }

  /// Erases a node, and then each node that only erased ones used. `new_nodes` are the replacement's new
  /// nodes. Each inherits the origins of the erased nodes that have its operator, unless that is a movement.
  void erase(Node& first, std::vector<Node*> new_nodes) {
    for (std::vector<Node*> worklist{&first}; !worklist.empty();) {
      Node& node = *worklist.back();
      worklist.pop_back();
      std::erase(new_nodes, &node);
      for (Node* new_node : new_nodes) {
        if (new_node->op()->name() != node.op()->name() || node.as<ops::Movement>() != nullptr) continue;
        graph::Origins origins = node.origins;
        graph::merge(origins, new_node->origins);
        new_node->origins = std::move(origins);
      }
      std::vector<Node*> producers = mapped(joined(node.operands(), ops::captures_of(node).values),
                                            [](const graph::Value* value) { return value->producer(); });
      // Duplicates are removed without sorting, so that origins are inherited in the operands' order.
      std::unordered_set<const Node*> seen;
      std::erase_if(producers, [&](const Node* producer) { return !seen.insert(producer).second; });
      if (&node == &*cursor_) ++cursor_;
      node.block().erase(node);
      std::ranges::copy_if(producers, std::back_inserter(worklist),
                           [](const Node* producer) { return producer != nullptr && is_dead(*producer); });
    }
  }

  Block& block_;
  const Rules& rules_;
  Cursor cursor_;
};

}  // namespace

Term Rule::apply(Term term) const {
  const Match found(pattern, term, condition.holds);
  if (!found) return {};
  const auto* formula = std::get_if<Pattern>(&replacement);
  const Term result =
      formula != nullptr ? instantiate(*formula, found) : std::get<Function>(replacement)(found);
  return !result || result.shape() == term.shape() ? result : ops::broadcast(result, term.shape());
}

bool is_dead(const Node& node) {
  return !node.is_used() && node.as<graph::Yield>() == nullptr && node.op()->defined_symbols().empty() &&
         !graph::has_effects(node);
}

void rewrite(graph::Function& function, const Rules& rules) { Rewriter(*function.body, rules).run(); }

void eliminate_dead_code(graph::Function& function) { rewrite(function, {}); }

Term fold_again(Term term) {
  return term.value()->producer()->op()->fold(term.builder(), term.operands(), term.type());
}

Terms upstream_of(Term x, std::size_t limit, FunctionRef<bool(Term, Term)> follows) {
  Terms values{x};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Term result = values[i];
    if (result.value()->producer() == nullptr) continue;
    std::ranges::copy_if(result.operands(), std::back_inserter(values),
                         [&](Term operand) { return values.size() < limit && follows(result, operand); });
  }
  return values;
}

}  // namespace ingot::passes
