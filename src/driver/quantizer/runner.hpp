// Compiles and runs the temporary models with which the quantizer calibrates and measures errors.
#pragma once

#include "driver/options.hpp"
#include "driver/running.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// The inputs of one run, in order.
using Sample = std::vector<Tensor>;

/// How the models that calibrate and measure are compiled and run.
struct RunnerSettings {
  driver::Options options;
  std::optional<std::int64_t> threads;

  void report(std::string_view step, std::int64_t done = 0, std::int64_t total = 0) const {
    if (options.progress) options.progress(step, done, total);
  }
};

/// A function, compiled for this machine.
class Runner {
 public:
  Runner(const graph::Function& function, const RunnerSettings& settings);

  std::vector<Tensor> operator()(const Sample& sample) const {
    return driver::run_on_tensors(module_, sample);
  }
  const runtime::Signature& signature() const { return module_.signature(); }

 private:
  runtime::Module module_;
};

/// Makes these values the function's outputs. Only the next values of its variables follow them.
void set_outputs(graph::Function& function, const std::vector<graph::Value*>& values);

}  // namespace ingot::quantization
