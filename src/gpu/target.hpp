#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::gpu {

struct Target {
  enum class Language : std::uint8_t { opencl, cuda };

  Language language;
  /// `opencl`, or `cuda:` and an architecture. The runtime finds a device by it.
  std::string name;
};

/// `opencl`, `cuda:sm_NN`, or `cuda` for this machine's device. Nothing if the name is not a GPU target's.
std::optional<Target> target_named(std::string_view name);

}  // namespace ingot::gpu
