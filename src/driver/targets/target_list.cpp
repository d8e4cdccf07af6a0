#include "driver/targets/target_list.hpp"

#include <ranges>

#include "backend/cpu/target.hpp"
#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot::driver {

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
