// Key splitting, as in JAX, which makes random numbers pure.
//
// As a model is written, each evaluation of a `random_key` gives a new key. This pass keeps one such node, at
// the start of the function, and derives each use's key from that one, from the use's position in the
// function and from the iteration numbers of the loops around it:
//
//                             root = random_key()
//   a = random_key()          a = fold_in(root, 0)
//   loop i {            =>    loop i {
//     b = random_key()          b = fold_in(fold_in(root, 1), i)
//   }                         }
//
// The result is ordinary data flow. So no pass can hoist or merge a draw wrongly, and a gradient that
// computes an iteration again gets the same numbers. A closure's body has no iteration number, so a draw
// there folds in a counter, which a reference holds and every such draw increments.

#include "ir/ops/elementwise.hpp"
#include "ir/ops/objects.hpp"
#include "ir/ops/random.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

/// A `random_key` node, with the counters of the loops around it and whether it is in a closure.
struct Draw {
  graph::Node* node = nullptr;
  std::vector<Dim> iterations;
  bool is_in_closure = false;

  bool is_repeatable() const { return node->as<ops::RandomKey>()->repeatable; }
};

void collect_draws(graph::Block& block, const Draw& outer, std::vector<Draw>& draws) {
  for (graph::Node& node : block.nodes()) {
    Draw inner{&node, outer.iterations, outer.is_in_closure || !node.op()->runs_regions()};
    if (const auto* loop = node.as<ops::Loop>()) inner.iterations.push_back(loop->counter);
    if (node.as<ops::RandomKey>() != nullptr) draws.push_back(inner);
    for (const auto& region : node.regions()) collect_draws(*region, inner, draws);
  }
}

/// Derives these draws from one root key. They must be all repeatable, or all not.
void split_draws(graph::Function& function, const std::vector<Draw>& draws) {
  graph::Block& body = *function.body;
  if (draws.empty() || (draws.size() == 1 && &draws.front().node->block() == &body)) return;

  graph::Builder start(body.nodes().front());
  start.origins = draws.front().node->origins;
  graph::Value* root = start.add(draws.front().node->op()).value();
  graph::Value* counter = std::ranges::any_of(draws, &Draw::is_in_closure)
                              ? ops::reference(ops::scalar_of(start, 0, DType::i64), {DType::i64, {}}).value()
                              : nullptr;

  ops::FreshSymbols symbols(function);
  for (std::int64_t position = 0; const Draw& draw : draws) {
    graph::Builder builder(*draw.node);
    graph::Term key = ops::fold_in(builder.term(root), draw.is_repeatable() ? 0 : position++);
    for (const Dim& iteration : draw.iterations) key = ops::fold_in(key, iteration);
    if (draw.is_in_closure) {
      const graph::Term count = ops::read(symbols, builder.term(counter));
      ops::write(builder.term(counter), count + 1);
      key = ops::fold_in(key, count);
    }
    draw.node->result()->replace_uses_with(key.value());
    draw.node->block().erase(*draw.node);
  }
}

}  // namespace

void split_random_keys(graph::Function& function) {
  std::vector<Draw> all;
  collect_draws(*function.body, {}, all);
  std::array<std::vector<Draw>, 2> by_kind;
  for (const Draw& draw : all) by_kind[draw.is_repeatable() ? 1 : 0].push_back(draw);
  for (const std::vector<Draw>& draws : by_kind) split_draws(function, draws);
}

}  // namespace ingot::passes
