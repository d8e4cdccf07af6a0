// Runs a model with state that lasts between runs, such as a key-value cache.
#pragma once

#include <memory>

#include "ingot/model.hpp"

namespace ingot::inline v1 {

/// A stream of runs of a model. It has its own copy of the model's variables, and may keep other outputs of
/// each run as inputs of the next. `Model::stateful` makes one. Calls from several threads are serialized.
class Stateful {
 public:
  Stateful(Stateful&& other) noexcept;
  Stateful& operator=(Stateful&& other) noexcept;
  ~Stateful();

  /// Takes the inputs that are not carried, and returns the outputs that are not. A variable or a carried
  /// input that is given is used in place of its stored value. A carried input that is neither given nor
  /// stored is zeros, with 0 for each symbolic dim that no other input sets. A failure leaves the state
  /// unchanged. The state stays where the model runs. The other outputs are on a device if any given input
  /// is.
  NamedArrays run(const NamedArrays& arrays);

  /// Copies the state to the host, by the names of the variables and the carried inputs. Those inputs
  /// are absent before the first run.
  NamedArrays state() const;
  /// Replaces the whole state with copies of the arrays in `state`.
  void reset(const NamedArrays& state = {});

 private:
  friend class Model;
  class State;

  explicit Stateful(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
