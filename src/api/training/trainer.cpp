// Implements `Trainer`. A training step is a compiled function from the weights, the optimizer's moments and
// a batch to the next weights and moments (transform/training/step.hpp). Its first outputs are given the
// memory of its first inputs, so the update is in place and the weights never leave the model's device.
#include "api/engine.hpp"
#include "api/internals.hpp"
#include "api/run_mutex.hpp"
#include "api/training/checkpoint.hpp"
#include "ingot/option_table.hpp"
#include "runtime/errors.hpp"
#include "transform/training/modes.hpp"
#include "transform/training/optimizers.hpp"
#include "transform/training/step.hpp"
#include "transform/training/weights.hpp"

namespace ingot {
namespace {

Model compile_step(training::TrainingStep& step, const Options& options) {
  const auto refuse = [](std::string_view what) {
    fail("a training step cannot be quantized, so it takes no {}; quantize the trained program", what);
  };
  for_each_option<is_of_kind<OptionKind::quantization>>([&](const OptionInfo& info, auto field) {
    if (is_set(options, field)) refuse(info.name);
  });
  if (asks_to_quantize(options)) refuse("precision " + options.precision);
  return api::compile_overwriting(Internals::wrap(std::move(step.function)), options, step.variables.size());
}

}  // namespace

inline namespace v1 {

NamedArrays Program::weights() const {
  NamedArrays arrays;
  for (const auto& [name, value] : training::weights_of(state_->program.main()))
    arrays.emplace(name, api::own_copy(value));
  return arrays;
}

Program Program::with_weights(const NamedArrays& arrays) const {
  const graph::Function& function = state_->program.main();
  std::map<std::string, DType> dtypes;
  for (const auto& [name, value] : training::weights_of(function)) dtypes.emplace(name, value.dtype());
  const std::vector<graph::Value*> inputs = function.body->arguments();
  for (std::size_t i = 0; i < inputs.size(); ++i) dtypes.emplace(function.input_names[i], inputs[i]->dtype());

  training::Weights weights;
  for (const auto& [name, array] : arrays) {
    const Array fitted = dtypes.contains(name) ? api::converted({name, dtypes.at(name)}, array) : array;
    weights.emplace(name, Internals::unwrap(fitted).copy());
  }
  return Internals::wrap(map_versions(state_->program, [&](const graph::Function& version) {
    return training::with_weights(version, weights);
  }));
}

class Trainer::State {
 public:
  State(const Program& source, const Training& training, const Options& options)
      : State(source, training::make_step(Internals::unwrap(source).main(), training), training, options) {}

  double step(const NamedArrays& arrays, const std::optional<Array>& given_labels) {
    if (labels && !given_labels) fail("the labels are missing; the loss takes {}", type_of(*labels));
    if (given_labels && !labels)
      fail("there are labels, but no loss that takes them; the program's output is the loss");
    std::vector<Array> data = api::converted(inputs, api::in_order(inputs, arrays));
    if (labels) data.push_back(api::converted(*labels, *given_labels));

    const std::scoped_lock lock(mutex_);
    mutex_.refuse_reentry("step a trainer");
    expect_intact();
    auto& [learning_rate, steps, keys] = progress_;
    const auto real = [&](double value) {
      return api::own_copy(Tensor::of_reals(model_.outputs().back().dtype, {}, {value}));
    };
    const std::array<Array, training::step_scalars> scalars{
        real(learning_rate), real(static_cast<double>(steps + 1)), Array::of({}, {keys.fresh}),
        Array::of({}, {keys.repeatable})};
    const Array loss = real(0);
    try {
      Internals::unwrap(model_).run_into(
          joined(joined(api::as_inputs(variable_values_), api::as_inputs(scalars)), api::as_inputs(data)),
          joined(variable_values_, {loss}));
    } catch (const runtime::DeviceError&) {
      is_intact_ = false;
      throw;
    }
    ++steps;
    keys.fresh += runtime::key_increment;
    keys.repeatable += runtime::key_increment;
    return loss.reals().front();
  }

  api::TrainerProgress progress() const {
    const std::scoped_lock lock(mutex_);
    return progress_;
  }

  void set_learning_rate(double rate) {
    training::check_setting("the learning rate", rate);
    const std::scoped_lock lock(mutex_);
    progress_.learning_rate = rate;
  }

  NamedArrays weights() const {
    const std::scoped_lock lock(mutex_);
    expect_intact();
    NamedArrays copies;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const auto& [name, moment, initial] = variables_[i];
      if (moment > 0) continue;
      const Port port{name, source_weights_.at(name).dtype()};
      copies.emplace(name, api::converted(port, api::own_copy(Internals::unwrap(variable_values_[i]))));
    }
    return copies;
  }

  Program program() const {
    return Internals::wrap(
        training::in_inference_mode(Internals::unwrap(source_.with_weights(weights())).main()));
  }

  api::Checkpoint checkpoint() const {
    const std::scoped_lock lock(mutex_);
    api::Checkpoint checkpoint{source_.with_weights(weights()), training_, options_, progress_};
    for (std::size_t i = 0; i < variable_values_.size(); ++i) {
      if (const auto name = stored_name(variables_[i]))
        checkpoint.state.emplace(*name, Internals::unwrap(variable_values_[i]).copy());
    }
    return checkpoint;
  }

  /// Restores the optimizer's state and the progress. This trainer was made from the checkpoint's program, so
  /// it has the weights already.
  void resume(const api::Checkpoint& checkpoint) {
    for (std::size_t i = 0; i < variable_values_.size(); ++i) {
      const auto name = stored_name(variables_[i]);
      if (!name) continue;
      const auto found = checkpoint.state.find(*name);
      const TensorType type = variables_[i].initial.type();
      if (found == checkpoint.state.end() || found->second.type() != type)
        fail("the checkpoint lacks the state {}, of type {}", quote(*name), type);
      variable_values_[i] = Internals::wrap(found->second).to(model_.place());
    }
    training::check_setting("the learning rate", checkpoint.progress.learning_rate);
    progress_ = checkpoint.progress;
  }

  std::vector<Port> inputs;
  std::optional<Port> labels;
  std::map<std::string, std::string> assumptions;

 private:
  State(Program source, training::TrainingStep step, Training training, const Options& options)
      : source_(std::move(source)),
        source_weights_(training::weights_of(Internals::unwrap(source_).main())),
        training_(std::move(training)),
        options_(options),
        model_(compile_step(step, options)),
        variables_(std::move(step.variables)),
        variable_values_(mapped(variables_, [&](const training::Variable& each) {
          return api::own_copy(each.initial).to(model_.place());
        })) {
    training_.trainable = std::move(step.trained);
    assumptions = std::move(step.assumptions);
    progress_.learning_rate =
        std::visit([](const auto& how) { return how.learning_rate; }, training_.optimizer);
    runtime::KeySequence keys;
    if (options.seed) keys.reseed(*options.seed);
    progress_.random_keys = keys.next();

    const std::size_t first = variable_values_.size() + training::step_scalars;
    const std::size_t end = first + Internals::unwrap(source_).main().input_names.size();
    inputs = part(model_.inputs(), first, end);
    if (end < model_.inputs().size()) labels = model_.inputs().back();
  }

  /// Keeps half-updated weights from being trained on, or from replacing a good checkpoint.
  void expect_intact() const {
    if (!is_intact_) fail("the device failed during a step, which may be half done; load a checkpoint");
  }

  /// Returns a variable's name in a checkpoint, or nothing for a weight that the stored program holds
  /// exactly.
  std::optional<std::string> stored_name(const training::Variable& variable) const {
    if (variable.moment > 0) return fmt::format("moment{}/{}", variable.moment, variable.weight);
    if (variable.initial.dtype() == source_weights_.at(variable.weight).dtype()) return std::nullopt;
    return "master/" + variable.weight;
  }

  Program source_;
  training::Weights source_weights_;
  Training training_;
  Options options_;
  Model model_;
  std::vector<training::Variable> variables_;

  mutable api::RunMutex mutex_;
  /// The current value of each of `variables_`, which a step overwrites in place.
  std::vector<Array> variable_values_;
  api::TrainerProgress progress_;
  bool is_intact_ = true;
};

Trainer::Trainer(const Program& program, const Training& training, const Options& options)
    : state_(std::make_unique<State>(
          Internals::wrap(training::with_statistics_as_weights(Internals::unwrap(program).main())), training,
          options)) {}

Trainer Trainer::load(const std::filesystem::path& path, const std::function<void(Options&)>& adjust) {
  api::Checkpoint checkpoint = api::read_checkpoint(path);
  if (adjust) adjust(checkpoint.options);
  Trainer trainer(checkpoint.program, checkpoint.training, checkpoint.options);
  trainer.state_->resume(checkpoint);
  return trainer;
}

void Trainer::save(const std::filesystem::path& path) const {
  api::write_checkpoint(state_->checkpoint(), path);
}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

const std::vector<Port>& Trainer::inputs() const { return state_->inputs; }
const std::optional<Port>& Trainer::labels() const { return state_->labels; }
const std::map<std::string, std::string>& Trainer::assumptions() const { return state_->assumptions; }

double Trainer::step(const NamedArrays& arrays, const std::optional<Array>& labels) {
  return state_->step(arrays, labels);
}

std::int64_t Trainer::steps() const { return state_->progress().steps; }
double Trainer::learning_rate() const { return state_->progress().learning_rate; }
void Trainer::set_learning_rate(double rate) { state_->set_learning_rate(rate); }
NamedArrays Trainer::weights() const { return state_->weights(); }
Program Trainer::program() const { return state_->program(); }

}  // namespace v1
}  // namespace ingot
