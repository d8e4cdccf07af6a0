#include "training/modes.hpp"

#include "ops/generators.hpp"
#include "ops/training_hints.hpp"
#include "passes/passes.hpp"
#include "training/weights.hpp"

namespace ingot::training {
namespace {

class InferenceCopier final : public passes::Copier {
 public:
  using Copier::Copier;

  bool has_changed = false;

 private:
  graph::Terms copy_node(const graph::Node& node, const graph::Terms& operands) override {
    const bool switches = node.as<ops::IfTraining>() != nullptr;
    if (!switches && node.as<ops::TrackStatistic>() == nullptr) return Copier::copy_node(node, operands);
    has_changed = true;
    return {operands[switches ? 1 : 0]};
  }
};

void drop_outputs(graph::Function& function, FunctionRef<bool(const std::string&)> is_dropped) {
  graph::Block& body = *function.body;
  graph::Builder builder(body);
  graph::Terms results;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < function.output_names.size(); ++i) {
    if (is_dropped(function.output_names[i])) continue;
    results.push_back(builder.term(body.results()[i]));
    names.push_back(function.output_names[i]);
  }
  body.erase(body.nodes().back());
  builder.yield(results);
  function.output_names = std::move(names);
}

}  // namespace

std::string tracked_weight(const graph::Node& node) {
  const graph::Node* source = node.operand(1)->producer();
  if (source == nullptr) return "";
  const auto* constant = source->as<ops::Constant>();
  if (constant == nullptr || constant->weight.empty())
    fail("{} cannot update its running statistic, which is neither a weight nor an input", describe(node));
  return constant->weight;
}

std::set<std::string> tracked_weights(const graph::Function& function) {
  std::set<std::string> names;
  graph::for_each_block(*function.body, [&](const graph::Block& block) {
    for (const graph::Node& node : block.nodes()) {
      if (node.as<ops::TrackStatistic>() != nullptr) names.insert(tracked_weight(node));
    }
  });
  names.erase("");
  return names;
}

graph::Function with_statistics_as_weights(const graph::Function& function) {
  const Weights weights = weights_of(function);
  Weights statistics;
  for (const std::string& name : tracked_weights(function)) statistics.emplace(name, weights.at(name));
  return with_weights(function, statistics);
}

graph::Function in_inference_mode(const graph::Function& function) {
  graph::Function copy;
  graph::Builder builder(*copy.body);
  ops::FreshSymbols symbols(copy);
  InferenceCopier copier(builder, symbols);
  copier.copy_function(function, copy);
  if (!copier.has_changed) return copy;

  const std::set<std::string> statistics = tracked_weights(function);
  drop_outputs(copy, [&](const std::string& output) { return statistics.contains(changed_by(output)); });
  passes::eliminate_dead_code(copy);
  return copy;
}

}  // namespace ingot::training
