#include "driver/running.hpp"

#include "driver/pipeline.hpp"
#include "ir/graph/builder.hpp"
#include "transform/passes.hpp"

namespace ingot::driver {

runtime::Module load_here(const graph::Function& function, const Options& options) {
  const Options here{{.disable = options.disable, .verify = options.verify}};
  // `driver::specialize` may drop outputs that hold ranks, and callers find outputs by their positions.
  return runtime::Module(compile(passes::specialize(function, {}), here, Pipeline(here)), options.threads);
}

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

}  // namespace ingot::driver
