#include "driver/targets/target.hpp"

#include <ranges>

#include "driver/targets/cpu_target.hpp"
#include "driver/targets/gpu_target.hpp"

namespace ingot::driver {

std::shared_ptr<const Target> resolve_target(const Options& options) {
  if (is_target_list(options.target))
    fail("this needs one target, and {} is a list; only a .ingot module holds several",
         quote(options.target));
  std::optional<gpu::Target> device = gpu::target_named(options.target, options.float_precision());
  if (!device) return std::make_shared<CpuTarget>(options);
  device->chooser = options.chooser_for(records_name(device->name, device->precision));
  return std::make_shared<GpuTarget>(std::move(*device));
}

std::vector<std::string> targets_in(std::string_view name) {
  if (!is_target_list(name)) return {std::string(name)};
  std::vector<cpu::Target> targets;
  for (const auto letters : name | std::views::split(',')) {
    std::string member(letters.begin(), letters.end());
    std::erase(member, ' ');
    if (member != "cpu" && !member.starts_with("x86-64"))
      fail("the list {} has {}, and only x86-64 targets can share a module", quote(name), quote(member));
    cpu::Target target = cpu::target_named(member);
    const auto twin = std::ranges::find(targets, target.features, &cpu::Target::features);
    if (twin != targets.end()) {
      fail("the targets {} and {} need the same features, so loading could not choose between them",
           twin->name, target.name);
    }
    targets.push_back(std::move(target));
  }
  std::ranges::sort(targets, std::greater(), [](const cpu::Target& target) {
    return std::pair(target.features.size(), target.features);
  });
  return mapped(targets, [](const cpu::Target& target) { return target.name; });
}

}  // namespace ingot::driver
