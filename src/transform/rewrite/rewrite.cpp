#include "transform/rewrite/rewrite.hpp"

#include <unordered_set>

#include "ir/ops/objects.hpp"
#include "support/stopping.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;
using Cursor = std::list<Node>::iterator;

class Rewriter {
 public:
  Rewriter(Block& block, std::initializer_list<Rule> rules) : block_(block), rules_(rules) {}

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
  bool replace(Node& node) {
    for (const Rule& rule : rules_) {
      const std::size_t size = block_.nodes().size();
      graph::Builder builder(node);
      const Term replacement = rule(builder.term(node.result()));
      std::size_t built = block_.nodes().size() - size;
      if (!replacement) {
        for (; built > 0; --built) block_.erase(*std::prev(cursor_));
        continue;
      }
      std::vector<Node*> heirs;
      for (; built > 0; --built) heirs.push_back(&*--cursor_);
      node.result()->replace_uses_with(replacement.value());
      erase(node, heirs);
      return true;
    }
    return false;
  }

  /// Erases a node and what only it used. A new node of the same operator inherits an old one's origins.
  void erase(Node& first, std::vector<Node*> heirs) {
    for (std::vector<Node*> doomed{&first}; !doomed.empty();) {
      Node& node = *doomed.back();
      doomed.pop_back();
      std::erase(heirs, &node);
      for (Node* heir : heirs) {
        if (heir->op()->name() != node.op()->name() || node.as<ops::Movement>() != nullptr) continue;
        graph::Origins origins = node.origins;
        graph::merge(origins, heir->origins);
        heir->origins = std::move(origins);
      }
      std::vector<Node*> producers = mapped(joined(node.operands(), ops::captures_of(node).values),
                                            [](const graph::Value* value) { return value->producer(); });
      // In the operands' order, which that of inherited origins follows.
      std::unordered_set<const Node*> seen;
      std::erase_if(producers, [&](const Node* producer) { return !seen.insert(producer).second; });
      if (&node == &*cursor_) ++cursor_;
      node.block().erase(node);
      std::ranges::copy_if(producers, std::back_inserter(doomed),
                           [](const Node* producer) { return producer != nullptr && is_dead(*producer); });
    }
  }

  Block& block_;
  std::initializer_list<Rule> rules_;
  Cursor cursor_;
};

}  // namespace

bool is_dead(const Node& node) {
  return !node.is_used() && node.as<graph::Yield>() == nullptr && node.op()->defined_symbols().empty() &&
         !graph::has_effects(node);
}

void rewrite(graph::Function& function, std::initializer_list<Rule> rules) {
  Rewriter(*function.body, rules).run();
}

}  // namespace ingot::passes
