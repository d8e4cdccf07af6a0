#include "driver/pipeline.hpp"

#include "driver/pass_manager.hpp"

namespace ingot::driver {

Pipeline::Pipeline(std::shared_ptr<const Target> target, const Options& options)
    : target(std::move(target)),
      phases(graph_phases(this->target->phase_settings(), options)),
      schedule(std::bind_front(&Target::schedule, this->target)),
      memory(memory_passes(options)) {}

Pipeline::Pipeline(const Options& options) : Pipeline(resolve_target(options), options) {
  const auto optional_names = [](auto passes) {
    std::erase_if(passes, [](const auto& pass) { return pass.need == Need::required; });
    return names_of(passes, [](const auto& pass) { return pass.base_name(); });
  };
  const std::vector<std::string> optional =
      joined(joined(optional_names(passes_of(phases)), optional_names(memory)),
             {std::string(share_dims_step), std::string(general_version_step)});
  for (const std::string& name : options.disable) {
    if (!contains(optional, name))
      fail("no pass {} can be disabled; these can: {}", quote(name), join(optional));
  }
}

void Pipeline::transform(graph::Function& function, Stage stage, const Options& options) const {
  const auto fusion = std::ranges::lower_bound(phases, PhaseName::fuse, {}, &Phase::name);
  options.report("optimizing");
  run_phases({phases.begin(), fusion}, function, options);
  if (stage == Stage::optimized) return;
  options.report("fusing");
  run_phases({fusion, phases.end()}, function, options);
}

}  // namespace ingot::driver
