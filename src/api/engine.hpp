// An engine is what runs behind a `Model`: native code, the interpreter, or nothing if the code is for
// another machine.
#pragma once

#include "driver/options.hpp"
#include "ingot/model.hpp"
#include "ir/graph/ir.hpp"
#include "runtime/executable.hpp"

namespace ingot::api {

class Engine {
 public:
  virtual ~Engine() = default;

  virtual const runtime::Signature& signature() const = 0;
  virtual std::int64_t threads() const { return 1; }
  virtual Place place() const { return {}; }
  /// Returns the loaded code, or null for the interpreter. Throws if this machine cannot run the model.
  virtual std::shared_ptr<const runtime::Executable> executable() const { return nullptr; }
  /// Returns the contents of the model's `.ingot` file.
  virtual std::span<const std::byte> file() const = 0;
  /// Each run takes its random keys from here.
  virtual runtime::KeySequence& key_sequence() const { return key_sequence_; }
  /// Checks the inputs against the signature, and runs the model. An output that is appended in place is left
  /// empty. `places` has, for each output, the host or `place()`; if it is empty, all go to the host.
  virtual std::vector<Array> run(std::span<const runtime::Input> inputs,
                                 std::span<const Place> places) const = 0;
  /// Runs the model into existing arrays, which have the outputs' types and which only the caller holds.
  virtual void run_into(std::span<const runtime::Input> inputs, std::span<const Array> outputs) const;
  /// Runs a model with inputs or outputs of data types, which is always on the host. Takes an argument for
  /// each input.
  virtual std::vector<Data> call(std::span<const Data> arguments) const = 0;

 private:
  mutable runtime::KeySequence key_sequence_;
};

/// Throws if this machine cannot run the image.
Model native_model(runtime::Image image, std::optional<std::int64_t> threads);

/// Returns a model for an image that this machine cannot run. It can be saved, and a run throws the reason.
Model foreign_model(runtime::Image image);

Model interpreted_model(const graph::Program& program, const driver::Options& options);

}  // namespace ingot::api
