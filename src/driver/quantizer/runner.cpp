#include "driver/quantizer/runner.hpp"

#include "driver/pipeline.hpp"
#include "ir/graph/builder.hpp"
#include "transform/passes.hpp"

namespace ingot::quantization {
namespace {

runtime::Image compile_here(const graph::Function& function, const RunnerSettings& settings) {
  driver::Options options;
  options.verify = settings.options.verify;
  options.disable = settings.options.disable;
  // `driver::specialize` may drop outputs that hold ranks, and callers find outputs by their positions.
  return driver::compile(passes::specialize(function, {}), options, driver::Pipeline(options));
}

}  // namespace

Runner::Runner(const graph::Function& function, const RunnerSettings& settings)
    : module_(compile_here(function, settings), settings.threads) {}

void set_outputs(graph::Function& function, const std::vector<graph::Value*>& values) {
  std::vector<graph::Value*> results = values;
  std::vector<std::string> names =
      mapped(count_from(0, std::ssize(values)), [](std::int64_t i) { return fmt::format("#{}", i); });
  for (const auto& [variable, initial] : function.variables) {
    const auto next = std::ranges::find(function.output_names, names.emplace_back(graph::next_of(variable)));
    results.push_back(function.body->results()[next - function.output_names.begin()]);
  }
  function.body->erase(function.body->nodes().back());
  graph::Builder builder(*function.body);
  builder.yield(builder.terms(results));
  function.output_names = std::move(names);
}

}  // namespace ingot::quantization
