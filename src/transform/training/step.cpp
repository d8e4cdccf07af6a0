#include "transform/training/step.hpp"

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"
#include "ir/ops/random.hpp"
#include "ir/ops/training_hints.hpp"
#include "transform/gradient/differentiate.hpp"
#include "transform/passes.hpp"
#include "transform/training/losses.hpp"
#include "transform/training/modes.hpp"
#include "transform/training/optimizers.hpp"
#include "transform/training/selection.hpp"
#include "transform/training/weights.hpp"

namespace ingot::training {
namespace {

using graph::Term;
using graph::Terms;
using Names = std::vector<std::string>;

/// Returns the index of the output that feeds the loss. The default is the first that is not named `x.next`.
std::size_t find_output(const graph::Function& model, const Training& training) {
  const Names& names = model.output_names;
  const auto is_wanted = [&](const std::string& name) {
    return training.output ? name == *training.output : changed_by(name).empty();
  };
  const std::size_t number = std::ranges::find_if(names, is_wanted) - names.begin();
  if (number == names.size())
    fail("the program has no output {}; it has {}", quote(training.output.value_or("")),
         join(mapped(names, quote)));
  const ValueType& type = model.body->results()[number]->type();
  if (!is_float(type.dtype)) fail("output {} is {}, and a loss needs floats", quote(names[number]), type);
  return number;
}

bool is_zero(Term gradient) {
  return gradient.made_by<ops::Broadcast>() != nullptr ? is_zero(gradient.operand(0))
                                                       : ops::splat_value(gradient) == 0;
}

Tensor master_copy(const Tensor& weight) {
  if (!is_narrow_float(weight.dtype())) return weight;
  return interpreter::apply_operator(std::make_shared<ops::Cast>(DType::f32), {weight}).front();
}

/// Copies the model into a step. The random keys become the step's inputs. Each running statistic is kept in
/// a reference, so that a layer updates it as often as it runs, in any loop or branch. The partial evaluator
/// then turns those references into plain values.
class ForwardCopier final : public WeightReplacer {
 public:
  using WeightReplacer::WeightReplacer;

  Term fresh_key;
  Term repeatable_key;
  std::map<std::string, Term> statistics;

 private:
  Terms copy_node(const graph::Node& node, const Terms& operands) override {
    if (const auto* key = node.as<ops::RandomKey>()) return {key->repeatable ? repeatable_key : fresh_key};
    if (node.as<ops::IfTraining>() != nullptr) return {operands[0]};
    const auto* tracking = node.as<ops::TrackStatistic>();
    if (tracking == nullptr) return WeightReplacer::copy_node(node, operands);
    if (const std::string name = tracked_weight(node); !name.empty())
      track(statistics.at(name), operands[2], tracking->momentum);
    return {operands[0]};
  }

  void track(Term reference, Term sample, double momentum) {
    const Term statistic = ops::read(symbols(), reference);
    sample = ops::cast(sample, statistic.dtype());
    ops::write(reference, momentum == 0 ? sample : statistic * momentum + sample * (1 - momentum));
  }
};

class StepBuilder {
 public:
  StepBuilder(const graph::Function& model, const Training& training, const Weights& weights, Names trained)
      : model_(model),
        training_(training),
        weights_(weights),
        loss_(loss_named(training.loss)),
        output_(find_output(model, training)),
        step_{.trained = std::move(trained)},
        builder_(*step_.function.body),
        taken_(model.input_names.begin(), model.input_names.end()) {
    for (const Dim& symbol : model.input_symbols()) taken_.insert(symbol.name());
    add_variables();
    const ValueType& output = model.body->results()[output_]->type();
    const TensorType scalar{arithmetic_dtype(output.dtype), {}};
    schedule_ = {add_input("learning_rate", scalar), add_input("step", scalar)};
    keys_ = {add_input("random_key", {DType::u64, {}}), add_input("repeatable_key", {DType::u64, {}})};
    for (const graph::Value* input : model.body->arguments())
      inputs_.push_back(
          builder_.term(step_.function.add_input(model.input_names[inputs_.size()], input->type())));
    if (const auto type = loss_.labels_for(output)) labels_ = add_labels(*type);
    differentiate();
  }

  /// Returns the trained weights whose gradient is not the constant zero.
  Names with_gradients() const {
    Names names;
    for (std::size_t i = 0; i < gradients_.size(); ++i) {
      if (!is_zero(gradients_[i])) names.push_back(step_.trained[i]);
    }
    return names;
  }

  TrainingStep finish(std::map<std::string, std::string> assumptions) && {
    step_.assumptions = std::move(assumptions);
    const std::size_t count = step_.trained.size();
    // Weight i is at `state_[i]`, and its moment k at `state_[i + k * count]`. The running statistics come
    // last.
    Terms next(state_.size() - next_statistics_.size());
    for (std::size_t i = 0; i < count; ++i) {
      Terms own;
      for (std::size_t slot = i; slot < next.size(); slot += count) own.push_back(state_[slot]);
      builder_.origins = {"update of " + step_.trained[i]};
      own = update(training_.optimizer, schedule_, own, gradients_[i]);
      for (std::size_t k = 0; k < own.size(); ++k) next[i + (k * count)] = own[k];
    }
    next = joined(std::move(next), next_statistics_);
    builder_.yield(joined(next, {loss_value_}));
    step_.function.output_names =
        joined(part(step_.function.input_names, 0, next.size()), {reserve_name("loss")});
    return std::move(step_);
  }

 private:
  /// Reserves and returns a name that is still free, by appending underscores.
  std::string reserve_name(std::string name) {
    while (!taken_.insert(name).second) name += "_";
    return name;
  }

  Term add_input(const std::string& name, const TensorType& type) {
    return builder_.term(step_.function.add_input(reserve_name(name), type));
  }

  void add_variable(const std::string& name, std::size_t moment) {
    const Tensor& weight = weights_.at(name);
    const Tensor zero = Tensor::of_reals(arithmetic_dtype(weight.dtype()), {}, {0});
    const Tensor initial =
        moment == 0 ? master_copy(weight) : zero.view(weight.shape(), Integers(weight.shape().size(), 0));
    step_.variables.push_back({name, moment, initial});
    state_.push_back(
        add_input(moment == 0 ? name : fmt::format("{}.moment{}", name, moment), initial.type()));
  }

  void add_variables() {
    for (std::size_t moment = 0; moment <= count_moments(training_.optimizer); ++moment) {
      for (const std::string& name : step_.trained) add_variable(name, moment);
    }
    for (const std::string& name : statistics_) add_variable(name, 0);
  }

  /// Adds the input for the labels. An input's dim cannot be an expression, so any such dim becomes a new
  /// symbol.
  Term add_labels(TensorType type) {
    const std::vector<Dim> known = model_.input_symbols();
    for (Dim& dim : type.shape) {
      if (!dim.is_constant() && !contains(known, dim)) dim = Dim::symbol(reserve_name("labels_dim"));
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

  /// Builds the forward pass. Returns the loss, and then the next value of each running statistic.
  Terms forward(ops::FreshSymbols& symbols, const Terms& trained) {
    ForwardCopier copier(builder_, symbols);
    copier.fresh_key = keys_[0];
    copier.repeatable_key = keys_[1];
    const auto replace = [&](const std::string& name, Term master) {
      copier.replacements[name] = ops::cast(master, weights_.at(name).dtype());
    };
    for (std::size_t i = 0; i < trained.size(); ++i) replace(step_.trained[i], trained[i]);
    for (std::size_t i = state_.size() - statistics_.size(); i < state_.size(); ++i) {
      const std::string& name = step_.variables[i].weight;
      replace(name, state_[i]);
      copier.statistics[name] = ops::reference(state_[i], state_[i].type());
    }
    Terms results{compute_loss(copier.copy_block(*model_.body, inputs_)[output_])};
    for (const auto& [name, reference] : copier.statistics) results.push_back(ops::read(symbols, reference));
    return results;
  }

  void differentiate() {
    ops::FreshSymbols symbols(step_.function);
    const std::size_t count = step_.trained.size();
    const Terms results = gradient::differentiate(
        symbols, part(state_, 0, count), [&](const Terms& trained) { return forward(symbols, trained); });
    loss_value_ = results.front();
    gradients_ = part(results, 1, count + 1);
    next_statistics_ = part(results, count + 1, results.size());
  }

  const graph::Function& model_;
  const Training& training_;
  const Weights& weights_;
  const std::set<std::string> statistics_ = tracked_weights(model_);
  const Loss& loss_;
  std::size_t output_;
  TrainingStep step_;
  graph::Builder builder_;
  std::set<std::string> taken_;
  Terms state_;
  Schedule schedule_;
  Terms keys_;
  Terms inputs_;
  Term labels_;
  Term loss_value_;
  Terms gradients_;
  Terms next_statistics_;
};

}  // namespace

TrainingStep make_step(const graph::Function& source, const Training& training) {
  check_settings(training.optimizer);
  graph::Function model = with_weights(source, {});
  passes::split_random_keys(model);
  for (const ValueType& type : graph::types_of(model.body->arguments())) {
    if (!type.is_tensor()) fail("a trainer takes only tensors, and an input is {}; `grad` takes any", type);
  }
  const Weights weights = weights_of(model);
  const auto [chosen, assumptions] = select_weights(model, training.trainable);
  if (chosen.empty())
    fail("there is no weight to train; name one in `trainable`, or make an input one with `with_weights`");
  StepBuilder attempt(model, training, weights, chosen);
  const Names with_gradients = attempt.with_gradients();
  if (with_gradients == chosen) return std::move(attempt).finish(assumptions);
  if (training.trainable || with_gradients.empty())
    fail("the loss has no gradient for weight {}", quote(*std::ranges::mismatch(chosen, with_gradients).in1));
  // Weights without a gradient stay constants, so that weight decay does not change them.
  return StepBuilder(model, training, weights, with_gradients).finish(assumptions);
}

}  // namespace ingot::training
