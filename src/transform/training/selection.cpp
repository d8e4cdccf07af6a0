#include "transform/training/selection.hpp"

#include "ir/ops/composites.hpp"
#include "transform/training/modes.hpp"

namespace ingot::training {
namespace {

/// Returns the running statistics, and the stored mean and variance of each batch norm.
std::set<std::string> statistics_of(const graph::Function& model) {
  constexpr std::size_t mean_operand = 3;
  std::set<std::string> names = tracked_weights(model);
  for_each_weight(model, [&](const graph::Node& node, const ops::Constant& constant) {
    for (const auto& [reader, operand] : node.result()->uses()) {
      if (reader->as<ops::BatchNorm>() != nullptr && operand >= mean_operand) names.insert(constant.weight);
    }
  });
  return names;
}

Selection select_by_name(const graph::Function& model, const std::set<std::string>& names) {
  const Weights weights = weights_of(model);
  const std::set<std::string> statistics = tracked_weights(model);
  for (const std::string& name : names) {
    if (!weights.contains(name)) fail("the program has no weight {}; its `weights` lists them", quote(name));
    if (!is_float(weights.at(name).dtype()))
      fail("weight {} is {}, and only floats can be trained", quote(name), weights.at(name).type());
    if (statistics.contains(name))
      fail("weight {} is a running statistic, and cannot be trained", quote(name));
  }
  return {{names.begin(), names.end()}};
}

Selection select_by_role(const graph::Function& model) {
  const std::set<std::string> statistics = statistics_of(model);
  std::map<std::string, std::string> roles = roles_of(model);
  Selection selection;
  for (const auto& [name, value] : weights_of(model)) {
    const std::string& role = roles[name];
    if (!is_float(value.dtype()) || role == ops::role::frozen || statistics.contains(name)) continue;
    if (role.empty() && value.shape().empty()) {
      selection.assumptions[name] = "is not trained, because it is a scalar";
    } else if (role != ops::role::parameter && is_fixed_table(value)) {
      selection.assumptions[name] = "is not trained, because it looks like a mask or a position encoding";
    } else if (role == ops::role::merged) {
      fail(
          "the exporter may have merged several parameters into weight {}, and training would tie them. "
          "Export the model with optimize=False, or with do_constant_folding=False if dynamo=False, or name "
          "the weights to train in `trainable`",
          quote(name));
    } else {
      selection.trained.push_back(name);
      if (role == ops::role::folded)
        selection.assumptions[name] =
            "is trained in place of the parameters that the exporter folded into it";
    }
  }
  return selection;
}

}  // namespace

Selection select_weights(const graph::Function& model,
                         const std::optional<std::vector<std::string>>& trainable) {
  return trainable ? select_by_name(model, {trainable->begin(), trainable->end()}) : select_by_role(model);
}

}  // namespace ingot::training
