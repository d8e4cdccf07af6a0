// Builds the temporary models of the checker and the quantizer, and runs them on the compiler's own tensors.
#pragma once

#include "driver/options.hpp"
#include "runtime/module/module.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {

/// Makes these values the function's outputs. Only the next values of its variables follow them.
void set_outputs(graph::Function& function, const std::vector<graph::Value*>& values);

/// Compiles a copy of a function for this machine, whatever the options' target, and loads it.
runtime::Module load_here(const graph::Function& function, const Options& options);

/// Returns the runtime's views of dense tensors.
inline std::vector<runtime::Input> as_inputs(const std::vector<Tensor>& tensors) {
  return mapped(tensors, [](const Tensor& x) { return runtime::Input{x.dtype(), x.shape(), x.data()}; });
}

/// The inputs must be dense. The random keys are zeros, as the interpreter's are by default, so that results
/// are reproducible and models that are compared get the same noise.
inline std::vector<Tensor> run_on_tensors(const runtime::Module& module, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs(module.signature().outputs.size());
  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t /*bytes*/) {
    void* memory = nullptr;
    outputs[index] = Tensor::create(module.signature().outputs[index].dtype, {shape.begin(), shape.end()},
                                    [&](std::span<std::byte> bytes) { memory = bytes.data(); });
    return runtime::Destination(memory);
  };
  check_stop();
  module.run(as_inputs(inputs), allocate, {.random_keys = abi::RandomKeys{}, .stop = current_stop_flag()});
  return outputs;
}

}  // namespace ingot::driver
