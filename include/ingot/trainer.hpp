#pragma once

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
  /// `cross_entropy` or `mean_squared_error` of the output and the labels, or `output` if that is the loss.
  std::string loss = "output";
  /// The name of the output; by default, the first.
  std::optional<std::string> output{};
  /// The names of the weights to train. By default, all that the loss has a gradient for, except scalars and
  /// the statistics of batch norm.
  std::optional<std::vector<std::string>> trainable{};
};

/// A compiled training step, with the weights and the optimizer's state that it updates in place. Calls from
/// several threads take turns.
class Trainer {
 public:
  Trainer(const Program& program, const Training& training, const Options& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// The program's inputs.
  const std::vector<Port>& inputs() const;
  /// Nothing if the program computes its own loss.
  const std::optional<Port>& labels() const;

  /// Updates the weights, and returns the loss that they had before. After a failure they are as they were.
  double step(const NamedArrays& arrays, const std::optional<Array>& labels = std::nullopt);

  double learning_rate() const;
  void set_learning_rate(double rate);

  /// Copies, on the host, of the weights that are trained.
  NamedArrays weights() const;
  /// The program that this was made from, with those weights.
  Program program() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
