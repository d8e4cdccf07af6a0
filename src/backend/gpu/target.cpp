#include "backend/gpu/target.hpp"

#include <algorithm>

#include "runtime/devices/device.hpp"

namespace ingot::gpu {
namespace {

std::optional<Target> device_named(std::string_view name) {
  if (name == "opencl") return Target{Target::Language::opencl, std::string(name)};
  if (name == "cuda") {
    for (const DeviceDescription& device : runtime::list_devices("cuda")) {
      if (device.is_chosen) return device_named(device.target);
    }
    fail(
        "this machine has no CUDA device; to compile for another's, name its architecture, as in cuda:sm_90");
  }
  if (!name.starts_with("cuda:")) return std::nullopt;
  constexpr std::string_view prefix = "cuda:sm_";
  const std::string digits(name.substr(std::min(prefix.size(), name.size())));
  if (!name.starts_with(prefix) || digits.size() < 2 || digits.size() > 3 ||
      digits.find_first_not_of("0123456789") != std::string::npos)
    fail("target {} names no CUDA architecture; those are like cuda:sm_90", quote(name));
  return Target{Target::Language::cuda, std::string(name), std::stoi(digits)};
}

}  // namespace

DType Target::storage() const {
  if (precision == Precision::f16) return DType::f16;
  return precision == Precision::bf16 ? DType::bf16 : DType::f32;
}

std::optional<Target> target_named(std::string_view name, Precision precision) {
  std::optional<Target> target = device_named(name);
  if (!target) return std::nullopt;
  if (precision == Precision::tf32 && !target->has_tensor_cores())
    fail("precision tf32 needs cuda:sm_80 or later, and the target is {}", target->name);
  target->precision = precision;
  return target;
}

}  // namespace ingot::gpu
