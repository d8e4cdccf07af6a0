#include "transform/training/modes.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/random.hpp"
#include "ir/ops/training_hints.hpp"
#include "transform/passes.hpp"
#include "transform/training/weights.hpp"

namespace ingot::training {
namespace {

using graph::Term;

Term without_casts_and_broadcasts(Term x) {
  while (x.made_by<ops::Cast>() != nullptr || x.made_by<ops::Broadcast>() != nullptr) x = x.operand(0);
  return x;
}

std::optional<float> scalar_constant(Term x) {
  const auto* constant = without_casts_and_broadcasts(x).made_by<ops::Constant>();
  if (constant == nullptr || !constant->value.is_splat()) return std::nullopt;
  return static_cast<float>(constant->value.view({}, {}).reals().front());
}

/// Returns whether `x` derives from the random number generator through elementwise operators and reshapes.
bool is_noise(Term x) {
  for (; x.made_by<ops::Elementwise>() != nullptr || x.made_by<ops::Reshape>() != nullptr; x = x.operand(0)) {
    if (x.made_by<ops::FoldIn>() != nullptr) return true;
  }
  return false;
}

/// Matches `(noise < p) / p`, which is how exporters write the mask of channel dropout and stochastic depth.
bool is_rescaled_mask(Term x) {
  if (!ops::divide.made(x)) return false;
  const Term mask = without_casts_and_broadcasts(x.operand(0));
  const std::optional<float> probability = scalar_constant(x.operand(1));
  return probability && ops::less.made(mask) && scalar_constant(mask.operand(1)) == probability &&
         is_noise(mask.operand(0));
}

class InferenceCopier final : public passes::Copier {
 public:
  using Copier::Copier;

  bool has_changed = false;

 private:
  graph::Terms copy_node(const graph::Node& node, const graph::Terms& operands) override {
    if (node.as<ops::IfTraining>() != nullptr) return changed_to(operands[1]);
    if (node.as<ops::TrackStatistic>() != nullptr) return changed_to(operands[0]);
    graph::Terms results = Copier::copy_node(node, operands);
    if (results.size() != 1 || !is_rescaled_mask(results[0])) return results;
    return changed_to(ops::broadcast(ops::scalar_like(results[0], 1), results[0].shape()));
  }

  graph::Terms changed_to(Term result) {
    has_changed = true;
    return {result};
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
  for (const graph::Node* node : all_nodes(*function.body)) {
    if (node->as<ops::TrackStatistic>() != nullptr) names.insert(tracked_weight(*node));
  }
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
