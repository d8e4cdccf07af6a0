// What the GPU schedules need to know about a device.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backend/loops/choice.hpp"
#include "support/dtype.hpp"
#include "support/precision.hpp"

namespace ingot::gpu {

/// The properties of a GPU. This is plain data, as `cpu::Target` is for a CPU. `driver::Target` is the
/// interface that compiles for either.
struct Target {
  enum class Language : std::uint8_t { opencl, cuda };

  Language language;
  /// `opencl`, or `cuda:` and an architecture. The runtime finds a device by it.
  std::string name;
  /// 90 for sm_90, and 0 for OpenCL.
  int architecture = 0;
  Precision precision = Precision::f32;
  /// Overrules the cost model, if it is set.
  loops::Chooser chooser;

  bool has_warps() const { return language == Language::cuda; }
  /// Whether the device has the `mma.sync` shapes that Ingot uses, and asynchronous copies to shared memory.
  bool has_tensor_cores() const { return architecture >= 80; }
  /// Returns the shared memory that a thread block has on every device, without opting in to more.
  std::int64_t shared_bytes() const { return language == Language::cuda ? 48 << 10 : 32 << 10; }
  /// The dtype in which f32 operands are stored.
  DType storage() const;
};

/// Looks up `opencl`, `cuda:sm_NN`, or `cuda` for this machine's device. Any other name returns nothing.
/// Throws if the target lacks the precision.
std::optional<Target> target_named(std::string_view name, Precision precision = Precision::f32);

}  // namespace ingot::gpu
