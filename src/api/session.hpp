// One stream of runs of a model, and the state that it keeps between them.
#pragma once

#include "api/engine.hpp"
#include "api/turns.hpp"
#include "ingot/model.hpp"

namespace ingot::api {

/// Keeps a model's variables, and any other outputs that are carried to inputs. Calls from several threads
/// take turns.
class Session {
 public:
  /// `engine` must outlive the session. `carry` is as for `Model::stateful`.
  explicit Session(const Engine& engine, const std::map<std::string, std::string>& carry = {});

  /// Takes the inputs that are not kept, in order, and gives the outputs that are not.
  std::vector<Array> run(std::span<const Array> arrays);
  /// The same by name. An input that is kept may be given too, and then replaces what was kept.
  NamedArrays run(const NamedArrays& arrays);

  NamedArrays state() const;
  void reset(const NamedArrays& state);

 private:
  /// The value of an input, and the memory that it is in.
  struct Held {
    Array::Shape shape;
    /// It is longer along the axis of a growth, if there is room to append.
    Array memory;

    explicit Held(const Array& array) : shape(array.shape()), memory(array) {}
    bool has_room() const { return memory.shape() != shape; }
  };
  /// Each input is at its position in the signature, unless it has no value yet.
  using Inputs = std::vector<std::optional<Held>>;

  /// An output that is the next value of an input.
  struct Link {
    std::size_t output;
    std::size_t input;
    /// Null unless the input is a variable.
    const runtime::Variable* variable = nullptr;
    /// Null unless the model can append to the input in place.
    const runtime::Growth* growth = nullptr;
  };

  void add_link(std::size_t output, std::size_t input, const runtime::Variable* variable);
  std::vector<Array> step(Inputs inputs, Place place);
  void add_missing(Inputs& inputs) const;
  Array first_value(const Link& link, std::span<const runtime::Input> others) const;
  void make_room(Held& held, const runtime::Growth& growth, std::int64_t added) const;
  std::vector<runtime::Input> as_arguments(const Inputs& inputs) const;

  const Engine& engine_;
  const runtime::Signature& signature_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Link> links_;
  /// The positions of the ports that no link joins.
  std::vector<std::size_t> free_inputs_;
  std::vector<std::size_t> free_outputs_;
  mutable Turns turn_;
  Inputs kept_;
};

}  // namespace ingot::api
