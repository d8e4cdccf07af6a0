// One stream of runs of a model, and the state that it keeps between them.
#pragma once

#include "api/engine.hpp"
#include "api/run_mutex.hpp"
#include "ingot/model.hpp"

namespace ingot::api {

/// Keeps a model's variables, and any other outputs that are carried to inputs. Calls from several threads
/// are serialized.
class Session {
 public:
  /// `engine` must outlive the session. `carry` is as for `Model::stateful`.
  explicit Session(const Engine& engine, const std::map<std::string, std::string>& carry = {});

  /// Takes the inputs that are not kept, in order, and returns the outputs that are not kept.
  std::vector<Array> run(std::span<const Array> arrays);
  /// Does the same by name. An input that is kept may be given too, and then replaces what was kept.
  NamedArrays run(const NamedArrays& arrays);

  NamedArrays state() const;
  void reset(const NamedArrays& state);

 private:
  /// The value of an input, and the memory that it is in.
  struct Held {
    Array::Shape shape;
    /// If there is spare capacity, this is longer than `shape` along the axis on which the model appends.
    Array memory;

    explicit Held(const Array& array) : shape(array.shape()), memory(array) {}
    bool has_room() const { return memory.shape() != shape; }
  };
  /// The inputs in the signature's order. An input that has no value yet is empty.
  using Inputs = std::vector<std::optional<Held>>;

  /// An output that is the next value of an input.
  struct Link {
    std::size_t output;
    std::size_t input;
    /// The variable that the input is, or null for a carried input.
    const runtime::Variable* variable = nullptr;
    /// How the model appends to the input in place, or null if it does not.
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
  /// The positions of the inputs and outputs that are in no link, and so are the caller's.
  std::vector<std::size_t> free_inputs_;
  std::vector<std::size_t> free_outputs_;
  mutable RunMutex mutex_;
  Inputs kept_;
};

}  // namespace ingot::api
