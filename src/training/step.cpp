#include "training/step.hpp"

#include "gradient/differentiate.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "training/losses.hpp"
#include "training/optimizers.hpp"
#include "training/weights.hpp"

namespace ingot::training {
namespace {

using graph::Term;
using graph::Terms;
using Names = std::vector<std::string>;

std::size_t find_output(const graph::Function& model, const Training& training) {
  const Names& names = model.output_names;
  const std::size_t number = training.output ? std::ranges::find(names, *training.output) - names.begin() : 0;
  if (number == names.size())
    fail("the program has no output {}; it has {}", quote(training.output.value_or("")),
         join(mapped(names, quote)));
  const ValueType& type = model.body->results()[number]->type();
  if (!is_float(type.dtype)) fail("output {} is {}, and a loss needs floats", quote(names[number]), type);
  return number;
}

Names choose_weights(const graph::Function& model, const Weights& weights, const Training& training) {
  const std::set<std::string> statistics = statistics_of(model);
  std::set<std::string> chosen;
  for (const std::string& name : training.trainable.value_or(Names())) {
    if (!weights.contains(name)) fail("the program has no weight {}; its `weights` lists them", quote(name));
    if (!is_float(weights.at(name).dtype()))
      fail("weight {} is {}, and only floats can be trained", quote(name), weights.at(name).type());
    chosen.insert(name);
  }
  for (const auto& [name, value] : weights) {
    if (!training.trainable && is_float(value.dtype()) && !value.shape().empty() &&
        !statistics.contains(name))
      chosen.insert(name);
  }
  return {chosen.begin(), chosen.end()};
}

bool is_nothing(Term gradient) {
  return gradient.made_by<ops::Broadcast>() != nullptr ? is_nothing(gradient.operand(0))
                                                       : ops::splat_value(gradient) == 0;
}

class StepBuilder {
 public:
  StepBuilder(const graph::Function& model, const Training& training, const Weights& weights, Names trained)
      : model_(model),
        training_(training),
        loss_(loss_named(training.loss)),
        output_(find_output(model, training)),
        step_{.trained = std::move(trained)},
        builder_(*step_.function.body),
        taken_(model.input_names.begin(), model.input_names.end()) {
    for (const Dim& symbol : model.input_symbols()) taken_.insert(symbol.name());
    add_state(weights);
    const ValueType& output = model.body->results()[output_]->type();
    const TensorType scalar{arithmetic_dtype(output.dtype), {}};
    schedule_ = {add_input("learning_rate", scalar), add_input("step", scalar)};
    for (const graph::Value* input : model.body->arguments())
      inputs_.push_back(
          builder_.term(step_.function.add_input(model.input_names[inputs_.size()], input->type())));
    if (const auto type = loss_.labels_for(output)) labels_ = add_labels(*type);
    differentiate();
  }

  /// The trained weights for which there is a gradient.
  Names moved() const {
    Names names;
    for (std::size_t i = 0; i < gradients_.size(); ++i) {
      if (!is_nothing(gradients_[i])) names.push_back(step_.trained[i]);
    }
    return names;
  }

  Step finish() && {
    const std::size_t count = step_.trained.size();
    Terms next(state_.size());
    for (std::size_t i = 0; i < count; ++i) {
      Terms own;
      for (std::size_t place = i; place < state_.size(); place += count) own.push_back(state_[place]);
      builder_.origins = {"update of " + step_.trained[i]};
      own = update(training_.optimizer, schedule_, own, gradients_[i]);
      for (std::size_t k = 0; k < own.size(); ++k) next[i + (k * count)] = own[k];
    }
    builder_.yield(joined(next, {value_}));
    step_.function.output_names = joined(part(step_.function.input_names, 0, next.size()), {unused("loss")});
    return std::move(step_);
  }

 private:
  std::string unused(std::string name) {
    while (!taken_.insert(name).second) name += "_";
    return name;
  }

  Term add_input(const std::string& name, const TensorType& type) {
    return builder_.term(step_.function.add_input(unused(name), type));
  }

  void add_state(const Weights& weights) {
    for (std::size_t k = 0; k <= count_moments(training_.optimizer); ++k) {
      for (const std::string& name : step_.trained) {
        const Tensor& weight = weights.at(name);
        const Tensor zero = Tensor::of_reals(arithmetic_dtype(weight.dtype()), {}, {0});
        step_.state.push_back(k == 0 ? weight
                                     : zero.view(weight.shape(), Integers(weight.shape().size(), 0)));
        state_.push_back(
            add_input(k == 0 ? name : fmt::format("{}.moment{}", name, k), step_.state.back().type()));
      }
    }
  }

  /// An input's dim cannot be a formula, so each of those is a new symbol.
  Term add_labels(TensorType type) {
    const std::vector<Dim> known = model_.input_symbols();
    for (Dim& dim : type.shape) {
      if (!dim.is_constant() && !contains(known, dim)) dim = Dim::symbol(unused("labels_dim"));
    }
    return add_input("labels", type);
  }

  Term compute_loss(Term output) {
    builder_.origins = {std::string(loss_.name)};
    const auto type = loss_.labels_for(output.type());
    if (!type) return loss_.compute(output, {});
    for (std::int64_t axis = 0; axis < labels_.rank(); ++axis)
      builder_.require_equal(labels_.dim(axis), type->shape[axis], "the labels do not fit the output");
    return loss_.compute(output, ops::reshape(labels_, type->shape));
  }

  void differentiate() {
    ops::FreshSymbols symbols(step_.function);
    const Terms results =
        gradient::differentiate(symbols, part(state_, 0, step_.trained.size()), [&](const Terms& weights) {
          WeightReplacer copier(builder_, symbols);
          for (std::size_t i = 0; i < weights.size(); ++i) copier.replacements[step_.trained[i]] = weights[i];
          return Terms{compute_loss(copier.copy_block(*model_.body, inputs_)[output_])};
        });
    value_ = results.front();
    gradients_ = part(results, 1, results.size());
  }

  const graph::Function& model_;
  const Training& training_;
  const Loss& loss_;
  std::size_t output_;
  Step step_;
  graph::Builder builder_;
  std::set<std::string> taken_;
  Terms state_;
  Schedule schedule_;
  Terms inputs_;
  Term labels_;
  Term value_;
  Terms gradients_;
};

}  // namespace

Step make_step(const graph::Function& model, const Training& training) {
  check_settings(training.optimizer);
  for (const ValueType& type : graph::types_of(model.body->arguments())) {
    if (!type.is_tensor()) fail("a trainer takes only tensors, and an input is {}; `grad` takes any", type);
  }
  const Weights weights = weights_of(model);
  const Names chosen = choose_weights(model, weights, training);
  if (chosen.empty()) fail("there is no weight to train; `with_weights` makes weights of a program's inputs");
  StepBuilder attempt(model, training, weights, chosen);
  const Names moved = attempt.moved();
  if (moved == chosen) return std::move(attempt).finish();
  if (training.trainable || moved.empty())
    fail("the loss has no gradient for weight {}", quote(*std::ranges::mismatch(chosen, moved).in1));
  // The rest stay constants, which weight decay does not reach.
  return StepBuilder(model, training, weights, moved).finish();
}

}  // namespace ingot::training
