#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/dtype.hpp"

namespace ingot::gpu {

/// What the f32 operands of a contraction may be rounded to. Sums are in f32 with any.
enum class Precision : std::uint8_t { f32, tf32, f16, bf16 };

struct Target {
  enum class Language : std::uint8_t { opencl, cuda };

  Language language;
  /// `opencl`, or `cuda:` and an architecture. The runtime finds a device by it.
  std::string name;
  /// 90 for sm_90, and 0 for OpenCL.
  int architecture = 0;
  Precision precision = Precision::f32;
  /// Overrules the cost model: picks one of a number of plans, all of which are right.
  std::function<std::size_t(std::size_t plans)> advisor;

  bool has_warps() const { return language == Language::cuda; }
  /// Those that Ingot uses, and copies to shared memory that run in the background.
  bool has_tensor_cores() const { return architecture >= 80; }
  /// What every device of the language gives a team unasked.
  std::int64_t shared_bytes() const { return language == Language::cuda ? 48 << 10 : 32 << 10; }
  /// The dtype in which f32 operands are stored.
  DType storage() const;
};

/// `opencl`, `cuda:sm_NN`, or `cuda` for this machine's device. Nothing if the name is not a GPU target's.
/// Throws if the target lacks the precision.
std::optional<Target> target_named(std::string_view name, std::string_view precision = "f32");

}  // namespace ingot::gpu
