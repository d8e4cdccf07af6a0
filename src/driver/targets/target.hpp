// All that the driver needs from the processor or the device for which it compiles. To add a kind of target,
// implement this interface and add a line to `resolve_target`.
#pragma once

#include <memory>

#include "backend/cpu/llvm.hpp"
#include "backend/loops/elements.hpp"
#include "driver/phases.hpp"
#include "ingot/tools/stage.hpp"
#include "runtime/system/cpu_features.hpp"

namespace ingot::driver {

/// A program as Kernel IR. Despite its namespace, a `cpu::Routine` also holds a GPU's kernel.
struct Routines {
  /// The distinct kernels, which a launch identifies by their positions.
  std::vector<cpu::Routine> kernels;
  /// The entry point and its parts, which launch the kernels.
  std::vector<cpu::Routine> entry;

  std::vector<cpu::Routine> all() const { return joined(kernels, entry); }
};

/// The code sections of a module.
struct ModuleCode {
  /// The processor that can run `shared_object`.
  runtime::CpuRequirements requirements;
  std::string shared_object;
  /// The device that runs the kernels, and their code. Both are empty if the kernels are in `shared_object`.
  std::string device{};
  std::string device_code{};
};

/// The driver's interface to a back end: its passes, schedules, costs and code generation. `cpu::Target` and
/// `gpu::Target` only describe hardware, and each implementation of this interface holds one of them.
class Target {
 public:
  /// Adds a kernel to the module, and returns its number.
  using KernelSink = FunctionRef<std::size_t(const kernel::Function&)>;

  virtual ~Target() = default;

  virtual const std::string& name() const = 0;
  /// Describes every property of the target that can change the generated code, for the compile cache's key.
  virtual std::string fingerprint() const = 0;
  /// Returns the name under which tuning records are kept for this processor at this precision.
  virtual std::string tuning_name() const = 0;
  /// Loads the libraries other than LLVM that compile for this target, and returns an address within each.
  virtual std::vector<const void*> compiler_libraries() const { return {}; }
  /// Returns the CPU that runs the kernels. If none does, it throws an error that says `purpose` needs one.
  virtual const cpu::Target& cpu_for(std::string_view purpose) const = 0;

  // Passes.
  virtual PhaseSettings phase_settings() const = 0;

  // Schedules.
  virtual kernel::Processor processor() const = 0;
  /// Returns whether kernels use a memory that the host code cannot read or write directly.
  virtual bool has_own_memory() const { return false; }
  /// Throws if the target cannot run a function that has been through all the phases.
  virtual void check_supported(const graph::Function& /*function*/) const {}
  virtual loops::Kernel schedule(const loops::Group& group) const = 0;
  /// Sets the number of workers of a kernel, and anything else that this target's runtime reads from it.
  virtual void configure(instr::KernelVariant& variant, const loops::Group& group,
                         const loops::Kernel& kernel, KernelSink add_helper) const = 0;

  // Costs at the typical sizes, by which the partitioner ranks the ways to cut a model, and the quantizer
  // picks layers.
  virtual double seconds(const graph::Node& node) const = 0;
  virtual double transfer_seconds(std::int64_t bytes) const = 0;
  /// Returns the size of a node's weights once they are packed, given their size in the model.
  virtual std::int64_t weight_bytes(const graph::Node& node, std::int64_t bytes) const = 0;
  /// Returns whether a contraction gains from quantizing its activations to integers of this many bytes.
  virtual bool gains_from_integers(const graph::Node& /*contraction*/, std::int64_t /*bytes*/) const {
    return false;
  }

  // Code generation.
  virtual ModuleCode generate(const Routines& routines, const Options& options) const = 0;
  /// Returns the code at the stage `source`, `llvm` or `assembly`.
  virtual std::string list(const Routines& routines, Stage stage, const Options& options) const = 0;
};

/// Returns the target that the options name, at their precision and with their tuning records. Throws if
/// there is none of that name, or if it lacks the precision.
std::shared_ptr<const Target> resolve_target(const Options& options);

/// Whether a name lists several targets, as `x86-64-v2,x86-64-v3` does, for a module that holds code for
/// each.
inline bool is_target_list(std::string_view name) { return name.find(',') != std::string_view::npos; }

/// Returns the targets of a list, those with the most features first. Any other name stands for itself.
std::vector<std::string> targets_in(std::string_view name);

}  // namespace ingot::driver
