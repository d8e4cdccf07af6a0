// The variants of the target, which follow a colon, as in `npu-sim:serial`. The back end and the driver both
// receive the variant.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace npu {

/// Whether the queues work at the same time, or each instruction waits for the one before.
enum class Overlap { full, none };

inline std::optional<Overlap> overlap_of(std::string_view variant) {
  if (variant.empty()) return Overlap::full;
  if (variant == "serial") return Overlap::none;
  return std::nullopt;
}

inline std::string unknown_variant(const std::string& variant) {
  return "there is no npu-sim:" + variant + "; the targets are npu-sim and npu-sim:serial";
}

}  // namespace npu
