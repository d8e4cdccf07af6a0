#pragma once

#include <memory>

#include "ingot/model.hpp"

namespace ingot::inline v1 {

/// A stream of runs of a model. It has its own copy of the model's variables, and may keep other outputs of
/// each run as inputs of the next. `Model::stateful` makes one. Calls from several threads take turns.
class Stateful {
 public:
  Stateful(Stateful&& other) noexcept;
  Stateful& operator=(Stateful&& other) noexcept;
  ~Stateful();

  /// Takes the inputs that are not carried, and returns the outputs that are not. A variable or a carried
  /// input that is given is used in place of what was kept. A carried input that is neither given nor kept is
  /// zeros, with 0 for each symbolic dim that no other input sets. After a failure the state is as it was.
  /// What is kept stays where the model runs, and the other outputs are on a device if any input that is
  /// given is.
  NamedArrays run(const NamedArrays& arrays);

  /// A copy on the host of what is kept, by the names of the variables and the carried inputs. Those inputs
  /// are absent before the first run.
  NamedArrays state() const;
  /// Forgets what is kept, and keeps copies of the arrays in `state` instead.
  void reset(const NamedArrays& state = {});

 private:
  friend class Model;
  class State;

  explicit Stateful(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
