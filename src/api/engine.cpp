#include "api/engine.hpp"

#include <ranges>

#include "api/internals.hpp"
#include "api/translators.hpp"
#include "driver/call_signature.hpp"
#include "driver/index_checks.hpp"
#include "driver/pipeline.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "support/stopping.hpp"

namespace ingot::api {
namespace {

/// Returns the arguments that are tensors, with an empty array in the position of each other one.
std::vector<Array> arrays_among(std::span<const Data> arguments, const runtime::Signature& signature) {
  std::vector<Array> arrays(arguments.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const runtime::Port& port = signature.inputs[i];
    if (port.data_type.empty()) arrays[i] = array_in(arguments[i], signature, port);
  }
  return arrays;
}

class Native final : public Engine {
 public:
  Native(runtime::Image image, std::optional<std::int64_t> threads)
      : module_(runtime::load(std::move(image), threads)) {}

  const runtime::Signature& signature() const override { return module_->signature(); }
  std::int64_t threads() const override { return module_->threads(); }
  std::span<const std::byte> file() const override { return module_->image().file_bytes(); }

  Place place() const override { return module_->place(); }
  std::shared_ptr<const runtime::Executable> executable() const override { return module_; }
  runtime::KeySequence& key_sequence() const override { return module_->key_sequence(); }

  std::vector<Array> run(std::span<const runtime::Input> inputs,
                         std::span<const Place> places) const override {
    const std::vector<runtime::Port>& ports = signature().outputs;
    std::vector<Array> outputs(ports.size());
    execute(inputs, [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
      if (places.empty() || places[index].is_host()) {
        outputs[index] = allocate(ports[index].dtype, shape);
        return runtime::Destination(writable(outputs[index]));
      }
      const runtime::DeviceBlock block = module_->allocate_on_device(bytes);
      outputs[index] = Internals::wrap(ports[index].dtype, shape, block, place());
      return runtime::Destination(block.get(), place());
    });
    return outputs;
  }

  void run_into(std::span<const runtime::Input> inputs, std::span<const Array> outputs) const override {
    execute(inputs, [&](std::size_t index, std::span<const std::int64_t>, std::size_t) {
      return runtime::Destination(writable(outputs[index]), outputs[index].place());
    });
  }

  std::vector<Data> call(std::span<const Data> arguments) const override {
    std::vector<Data> outputs(signature().outputs.size());
    const auto memory_for = [&](std::size_t index, std::span<const std::int64_t> shape,
                                std::size_t /*bytes*/) {
      outputs[index] = allocate(signature().outputs[index].dtype, shape);
      return runtime::Destination(writable(outputs[index].array()));
    };
    DataMarshaller marshaller(signature(), arguments, outputs);
    execute(as_inputs(arrays_among(arguments, signature())), memory_for, {.marshaller = &marshaller});
    return outputs;
  }

 private:
  void execute(std::span<const runtime::Input> inputs, runtime::OutputAllocator allocate_output,
               runtime::RunSettings settings = {}) const {
    settings.stop = current_stop_flag();
    module_->run(inputs, allocate_output, settings);
  }

  std::shared_ptr<const runtime::Executable> module_;
};

class Foreign final : public Engine {
 public:
  explicit Foreign(runtime::Image image) : image_(std::move(image)) {}

  const runtime::Signature& signature() const override { return image_.contents().signature; }
  std::span<const std::byte> file() const override { return image_.file_bytes(); }

  Place place() const override { refuse(); }
  std::shared_ptr<const runtime::Executable> executable() const override { refuse(); }
  std::vector<Array> run(std::span<const runtime::Input> /*inputs*/,
                         std::span<const Place> /*places*/) const override {
    refuse();
  }
  std::vector<Data> call(std::span<const Data> /*arguments*/) const override { refuse(); }

 private:
  [[noreturn]] void refuse() const {
    runtime::check_runnable(image_);
    broken("a model that this machine can run was not loaded");
  }

  runtime::Image image_;
};

class Interpreting final : public Engine {
 public:
  Interpreting(const graph::Program& program, const driver::Options& options)
      : entry_(driver::graph_at(Stage::graph, program, options)),
        signature_(without_ranks(entry_.signature)) {
    if (auto general = driver::specialize_general(program, entry_.function, options))
      general_.emplace(std::move(*general));
    signature_.has_general_version = general_.has_value();
  }

  const runtime::Signature& signature() const override { return signature_; }
  std::span<const std::byte> file() const override {
    fail("a model for the interpreter has no code to save; compile it for a CPU, or save its program");
  }

  std::vector<Array> run(std::span<const runtime::Input> inputs,
                         std::span<const Place> /*places*/) const override {
    const Version& version = version_for(inputs);
    const auto arguments = mapped(inputs, [](const runtime::Input& input) {
      return Internals::unwrap(
          Array::view(input.dtype, {input.shape.begin(), input.shape.end()}, input.data));
    });
    std::vector<Tensor> results = version.explaining(
        inputs, [&] { return interpreter::run(version.function, arguments, next_keys()); });
    for (const std::size_t output : std::views::reverse(version.signature.ranked_outputs)) {
      const Tensor padded = results[output].dense();
      const auto shape = runtime::shape_at_rank(padded.shape(), results.back().integers().front());
      results[output] = Tensor(padded.dtype(), {shape.begin(), shape.end()}, padded.storage());
      results.pop_back();
    }
    return mapped(results, own_copy);
  }

  std::vector<Data> call(std::span<const Data> arguments) const override {
    const std::vector<Array> arrays = arrays_among(arguments, signature_);
    const std::vector<runtime::Input> given = as_inputs(arrays);
    const Version& version = version_for(given);
    interpreter::Data inputs;
    for (const runtime::Port& port : signature_.inputs)
      inputs.push_back(to_interpreter(arguments[inputs.size()], signature_, port));
    std::vector<Data> outputs;
    for (const interpreter::Datum& result : version.explaining(
             given, [&] { return interpreter::run_on_data(version.function, inputs, next_keys()); }))
      outputs.push_back(from_interpreter(result, signature_, signature_.outputs[outputs.size()]));
    return outputs;
  }

 private:
  /// The entry point, or its general version.
  struct Version {
    explicit Version(graph::Function source)
        : function(std::move(source)), signature(driver::signature_of(function)) {}

    /// Calls `run`, and reports an index out of range with the same message as compiled code.
    template <class Run>
    std::invoke_result_t<Run> explaining(std::span<const runtime::Input> inputs, const Run& run) const {
      try {
        return run();
      } catch (const interpreter::BadIndex& fault) {
        throw runtime::IndexError({driver::describe_check(fault.use, function), fault.index, fault.extent},
                                  signature, inputs);
      }
    }

    graph::Function function;
    runtime::Signature signature;
  };

  /// Checks a call's inputs, and returns the version that serves it.
  const Version& version_for(std::span<const runtime::Input> inputs) const {
    if (runtime::dims_agree(signature_, inputs)) return entry_;
    const Version& general = general_.value();
    runtime::dims_agree(general.signature, inputs);  // This throws if the general version refuses them too.
    return general;
  }

  interpreter::RandomKeys next_keys() const {
    const auto [fresh, repeatable] = key_sequence().next();
    return {fresh, repeatable};
  }

  Version entry_;
  std::optional<Version> general_;
  runtime::Signature signature_;
};

}  // namespace

void Engine::run_into(std::span<const runtime::Input> inputs, std::span<const Array> outputs) const {
  const std::vector<Array> results = run(inputs, {});
  for (std::size_t i = 0; i < results.size(); ++i)
    std::ranges::copy(results[i].bytes(), writable(outputs[i]));
}

Model native_model(runtime::Image image, std::optional<std::int64_t> threads) {
  return Internals::wrap(std::make_unique<Native>(std::move(image), threads));
}

Model foreign_model(runtime::Image image) {
  return Internals::wrap(std::make_unique<Foreign>(std::move(image)));
}

Model interpreted_model(const graph::Program& program, const driver::Options& options) {
  return Internals::wrap(std::make_unique<Interpreting>(program, options));
}

}  // namespace ingot::api
