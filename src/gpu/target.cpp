#include "gpu/target.hpp"

#include <algorithm>

#include "runtime/device.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot::gpu {

std::optional<Target> target_named(std::string_view name) {
  if (name == "opencl") return Target{Target::Language::opencl, std::string(name)};
  if (name == "cuda") {
    for (const runtime::DeviceDescription& device : runtime::list_devices("cuda")) {
      if (device.is_chosen) return Target{Target::Language::cuda, device.target};
    }
    fail(
        "this machine has no CUDA device; to compile for another's, name its architecture, as in cuda:sm_90");
  }
  if (!name.starts_with("cuda:")) return std::nullopt;
  constexpr std::string_view prefix = "cuda:sm_";
  const std::string_view digits = name.substr(std::min(prefix.size(), name.size()));
  if (!name.starts_with(prefix) || digits.size() < 2 || digits.size() > 3 ||
      digits.find_first_not_of("0123456789") != std::string_view::npos)
    fail("target {} names no CUDA architecture; those are like cuda:sm_90", quote(name));
  return Target{Target::Language::cuda, std::string(name)};
}

}  // namespace ingot::gpu
