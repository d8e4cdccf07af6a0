// The ways in which a model runs.
#pragma once

#include "driver/options.hpp"
#include "ingot/data.hpp"
#include "ir/graph/ir.hpp"
#include "runtime/executable.hpp"

namespace ingot::api {

class Engine {
 public:
  virtual ~Engine() = default;

  virtual const runtime::Signature& signature() const = 0;
  virtual std::int64_t threads() const { return 1; }
  virtual Place place() const { return {}; }
  /// Null for the interpreter. Throws if this machine cannot run the model.
  virtual std::shared_ptr<const runtime::Executable> executable() const { return nullptr; }
  /// The contents of its `.ingot` file.
  virtual std::span<const std::byte> file() const = 0;
  /// Each run takes its random keys from here.
  virtual runtime::KeySequence& key_sequence() const { return key_sequence_; }
  /// Checks the inputs against the signature. An output that is appended in place is left empty. `places`
  /// has, for each output, the host or `place()`; if it is empty, all go to the host.
  virtual std::vector<Array> run(std::span<const runtime::Input> inputs,
                                 std::span<const Place> places) const = 0;
  /// The same, into arrays of the outputs' types that only the caller holds.
  virtual void run_into(std::span<const runtime::Input> inputs, std::span<const Array> outputs) const;
  /// For a model that has ports of data types, and so runs on the host. There is an argument for each input.
  virtual std::vector<Data> call(std::span<const Data> arguments) const = 0;

 private:
  mutable runtime::KeySequence key_sequence_;
};

/// Throws if this machine cannot run the image.
std::unique_ptr<Engine> native_engine(runtime::Image image, std::optional<std::int64_t> threads);

/// For an image that this machine cannot run. Running it says why.
std::unique_ptr<Engine> foreign_engine(runtime::Image image);

std::unique_ptr<Engine> interpreting_engine(const graph::Program& program, const driver::Options& options);

}  // namespace ingot::api
