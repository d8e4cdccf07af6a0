// Differentiates part of a function by outlining: the part becomes a function of its own, which is
// differentiated and then inlined back. The closures and constants that the part uses are copied with it, so
// that their code and values stay visible. Every other captured value, and each symbol, becomes an input.
// Those bindings fold away during inlining.
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/objects.hpp"
#include "transform/gradient/activity.hpp"
#include "transform/gradient/differentiate.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::gradient {
namespace {

using graph::Node;
using graph::Value;

/// What the regions of a node capture from the enclosing blocks.
struct Environment {
  /// The closures and constants to copy, in topological order.
  std::vector<const Node*> definitions;
  Values values;
  std::vector<Dim> symbols;
};

Environment environment_of(const Node& part) {
  Environment found;
  std::unordered_set<const void*> seen;
  // This is a post-order walk: a node joins `definitions` on its second visit, after all that it uses.
  for (std::vector<std::pair<const Node*, bool>> pending{{&part, false}}; !pending.empty();) {
    const auto [node, is_done] = pending.back();
    pending.pop_back();
    if (is_done) found.definitions.push_back(node);
    if (!seen.insert(node).second) continue;
    if (node != &part) pending.emplace_back(node, true);
    const ops::Captures captures = ops::captures_of(*node);
    for (const Dim& symbol : captures.symbols) collect_symbols(symbol, found.symbols);
    for (Value* value : captures.values) {
      const Node* producer = value->producer();
      if (producer != nullptr &&
          (producer->as<ops::Closure>() != nullptr || producer->as<ops::Constant>() != nullptr)) {
        pending.emplace_back(producer, false);
      } else if (seen.insert(value).second) {
        found.values.push_back(value);
      }
    }
  }
  return found;
}

class Extractor final : public passes::Copier {
 public:
  Extractor(graph::Function& function, graph::Builder& builder, ops::FreshSymbols& symbols)
      : Copier(builder, symbols), function_(function) {}

  /// Builds the outlined function. Returns the arguments with which it computes `part` on `variables`.
  Terms extract(const Node& part, const Terms& variables) {
    graph::Builder& outer = variables.front().builder();
    Environment around = environment_of(part);
    for (const Term variable : variables) {
      for (const Dim& dim : variable.shape()) collect_symbols(dim, around.symbols);
    }
    for (const Dim& symbol : around.symbols) {
      const Term scalar = add_input("symbol", ops::scalar_of(outer, symbol, DType::i64));
      replace(symbol, ops::read_dims(symbols(), scalar, symbol.range()).front());
    }
    for (Value* value : around.values) replace(value, add_input("capture", outer.term(value)));
    for (const Node* node : around.definitions) copy(*node);
    const Terms results =
        copy_block(*part.regions()[0],
                   mapped(variables, [&](Term variable) { return add_input("argument", variable); }));
    builder().yield(results);
    function_.output_names.assign(results.size(), "result");
    return arguments_;
  }

 private:
  Term add_input(const std::string& kind, Term argument) {
    ValueType type = argument.type();
    for (Dim& dim : type.shape) dim = dim.is_constant() ? dim : symbols().next();
    arguments_.push_back(argument);
    const Term input = builder().term(function_.add_input(fmt::format("{} {}", kind, ++counts_[kind]), type));
    return ops::with_shape(input, remapped(argument.shape()));
  }

  graph::Function& function_;
  Terms arguments_;
  std::map<std::string, int> counts_;
};

}  // namespace

Terms differentiate(ops::FreshSymbols& symbols, const Terms& variables,
                    FunctionRef<Terms(const Terms&)> body) {
  if (variables.empty()) fail("a gradient needs at least one argument to be taken with respect to");
  graph::Builder& builder = variables.front().builder();
  graph::Regions regions;
  regions.push_back(builder.region(mapped(variables, [](Term variable) { return variable.type(); }), body));
  const Node holder(std::make_shared<ops::Closure>(), {}, {}, std::move(regions));

  graph::Function function;
  graph::Builder inner(*function.body);
  ops::FreshSymbols inner_symbols(function);
  const Terms arguments = Extractor(function, inner, inner_symbols).extract(holder, variables);

  const std::vector<std::string>& names = function.input_names;
  const graph::Function derived =
      differentiate(function, part(names, names.size() - variables.size(), names.size()));
  return passes::Copier(builder, symbols).copy_block(*derived.body, arguments, derived.input_symbols());
}

}  // namespace ingot::gradient
