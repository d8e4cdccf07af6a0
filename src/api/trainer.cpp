// The step's first outputs are given the memory of its first inputs, where the model runs, so the weights and
// the optimizer's moments never move.
#include <mutex>

#include "api/engine.hpp"
#include "api/internals.hpp"
#include "api/quantization.hpp"
#include "api/translators.hpp"
#include "training/optimizers.hpp"
#include "training/step.hpp"
#include "training/weights.hpp"

namespace ingot {
namespace {

using api::own_copy;

Model compile_step(training::Step& step, const Options& options) {
  if (api::asks_to_quantize(options))
    fail("a training step cannot be quantized; quantize the trained program");
  graph::Program program;
  program.functions.push_back(std::move(step.function));
  return api::compile_overwriting(Internals::wrap(std::move(program)), options, step.state.size());
}

}  // namespace

inline namespace v1 {

NamedArrays Program::weights() const {
  NamedArrays arrays;
  for (const auto& [name, value] : training::weights_of(state_->program.main()))
    arrays.emplace(name, own_copy(value));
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
    weights.emplace(name, Internals::unwrap(own_copy(Internals::unwrap(fitted))));
  }
  graph::Program program;
  program.functions.push_back(training::with_weights(function, weights));
  return Internals::wrap(std::move(program));
}

class Trainer::State {
 public:
  State(Program program, training::Step step, double learning_rate, const Options& options)
      : source_(std::move(program)),
        model_(compile_step(step, options)),
        trained_(std::move(step.trained)),
        held_(mapped(step.state, [&](const Tensor& value) { return own_copy(value).to(model_.place()); })),
        learning_rate_(learning_rate) {
    const std::size_t first = held_.size() + 2;
    const std::size_t end = first + Internals::unwrap(source_).main().input_names.size();
    inputs = part(model_.inputs(), first, end);
    if (end < model_.inputs().size()) labels = model_.inputs().back();
  }

  double step(const NamedArrays& arrays, const std::optional<Array>& given_labels) {
    if (labels && !given_labels) fail("the labels are missing; the loss takes {}", type_of(*labels));
    if (given_labels && !labels)
      fail("there are labels, but no loss that takes them; the program's output is the loss");
    std::vector<Array> data = api::converted(inputs, api::in_order(inputs, arrays));
    if (labels) data.push_back(api::converted(*labels, *given_labels));

    const std::scoped_lock lock(turn_);
    const auto scalar = [&](double value) {
      return own_copy(Tensor::of_reals(model_.outputs().back().dtype, {}, {value}));
    };
    const std::vector<Array> schedule{scalar(learning_rate_), scalar(static_cast<double>(steps_ + 1))};
    const Array loss = scalar(0);
    Internals::unwrap(model_).run_into(
        joined(joined(api::as_inputs(held_), api::as_inputs(schedule)), api::as_inputs(data)),
        joined(held_, {loss}));
    ++steps_;
    return Internals::unwrap(loss).reals().front();
  }

  double learning_rate() const {
    const std::scoped_lock lock(turn_);
    return learning_rate_;
  }

  void set_learning_rate(double rate) {
    training::check_setting("the learning rate", rate);
    const std::scoped_lock lock(turn_);
    learning_rate_ = rate;
  }

  NamedArrays weights() const {
    const std::scoped_lock lock(turn_);
    NamedArrays copies;
    for (std::size_t i = 0; i < trained_.size(); ++i)
      copies.emplace(trained_[i], own_copy(Internals::unwrap(held_[i])));
    return copies;
  }

  Program program() const { return source_.with_weights(weights()); }

  std::vector<Port> inputs;
  std::optional<Port> labels;

 private:
  Program source_;
  Model model_;
  std::vector<std::string> trained_;
  mutable std::mutex turn_;
  std::vector<Array> held_;
  double learning_rate_;
  std::int64_t steps_ = 0;
};

Trainer::Trainer(const Program& program, const Training& training, const Options& options)
    : state_(std::make_unique<State>(
          program, training::make_step(Internals::unwrap(program).main(), training),
          std::visit([](const auto& how) { return how.learning_rate; }, training.optimizer), options)) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

const std::vector<Port>& Trainer::inputs() const { return state_->inputs; }
const std::optional<Port>& Trainer::labels() const { return state_->labels; }

double Trainer::step(const NamedArrays& arrays, const std::optional<Array>& labels) {
  return state_->step(arrays, labels);
}

double Trainer::learning_rate() const { return state_->learning_rate(); }
void Trainer::set_learning_rate(double rate) { state_->set_learning_rate(rate); }
NamedArrays Trainer::weights() const { return state_->weights(); }
Program Trainer::program() const { return state_->program(); }

}  // namespace v1
}  // namespace ingot
