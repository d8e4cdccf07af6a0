// Trains a program's weights with a compiled training step.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/model.hpp"
#include "ingot/optimizers.hpp"

namespace ingot::inline v1 {

/// What to train, and how. New fields go at the end, so set them by name.
struct Training {
  Optimizer optimizer{};
  /// `cross_entropy` or `mean_squared_error` between the output and the labels, or `output` if the program
  /// computes its own loss.
  std::string loss = "output";
  /// The name of the output; by default, the first.
  std::optional<std::string> output{};
  /// The names of the weights to train. The default is each parameter that the loss has a gradient for. If
  /// the source does not say which weights are parameters, see `Trainer::assumptions`.
  std::optional<std::vector<std::string>> trainable{};
};

/// A compiled training step, with the weights and the optimizer's state that it updates in place. Calls from
/// several threads are serialized.
class Trainer {
 public:
  /// Takes the options of `compile`, but refuses those that quantize. `options.seed` makes dropout and other
  /// random operators repeatable.
  Trainer(const Program& program, const Training& training, const Options& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Writes a checkpoint: the program, the weights, the optimizer's state, the number of steps, the learning
  /// rate and the random state. The file is written atomically.
  void save(const std::filesystem::path& path) const;
  /// Continues from a checkpoint, which holds no native code. The checkpoint stores the options that change
  /// the code, such as `target` and `precision`. `adjust` may change those, and set others, before the step
  /// is compiled.
  static Trainer load(const std::filesystem::path& path, const std::function<void(Options&)>& adjust = {});

  /// Returns the program's inputs, without the labels.
  const std::vector<Port>& inputs() const;
  /// Returns the type of the labels, or nothing if the program computes its own loss.
  const std::optional<Port>& labels() const;
  /// What the default choice of weights assumed, by weight: for example, that a scalar is not a parameter.
  /// This is empty if the source left no doubt, or if `trainable` was given.
  const std::map<std::string, std::string>& assumptions() const;

  /// Updates the weights, and returns the loss before the update. A failure leaves them unchanged.
  double step(const NamedArrays& arrays, const std::optional<Array>& labels = std::nullopt);

  /// Returns the number of steps that have succeeded, including those before a checkpoint.
  std::int64_t steps() const;
  double learning_rate() const;
  void set_learning_rate(double rate);

  /// Copies to the host the weights that steps change: the trained ones, and running statistics.
  NamedArrays weights() const;
  /// Returns the source program with the current weights, in inference mode: dropout does nothing, and
  /// batch norm uses its running statistics.
  Program program() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
