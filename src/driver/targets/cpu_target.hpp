// A CPU as a target. LLVM compiles both its kernels and its entry point.
#pragma once

#include "driver/targets/target.hpp"

namespace ingot::driver {

class CpuTarget : public Target {
 public:
  explicit CpuTarget(cpu::Target processor) : processor_(std::move(processor)) {}
  /// Throws if there is no such processor, or if it lacks the precision.
  explicit CpuTarget(const Options& options);

  const std::string& name() const override { return processor_.name; }
  std::string fingerprint() const override;
  std::string tuning_name() const override;
  const cpu::Target& cpu_for(std::string_view /*purpose*/) const override { return processor_; }

  PhaseSettings phase_settings() const override;

  kernel::Processor processor() const override { return kernel::Processor::cpu; }
  loops::Kernel schedule(const loops::Group& group) const override;
  void configure(instr::KernelVariant& variant, const loops::Group& group, const loops::Kernel& kernel,
                 KernelSink add_helper) const override;

  double seconds(const graph::Node& node) const override;
  double transfer_seconds(std::int64_t bytes) const override;
  std::int64_t weight_bytes(const graph::Node& node, std::int64_t bytes) const override;
  bool gains_from_integers(const graph::Node& contraction, std::int64_t bytes) const override;

  ModuleCode generate(const Routines& routines, const Options& options) const override;
  std::string list(const Routines& routines, Stage stage, const Options& options) const override;

 private:
  /// How Winograd's algorithm changes the cost of a convolution. Each is 1 for any other node.
  struct WinogradFactors {
    double operations = 1;
    double weight_bytes = 1;
  };
  WinogradFactors winograd_factors(const graph::Node& node) const;

  cpu::Target processor_;
  /// The costs are estimated for this many threads.
  std::int64_t threads_ = 1;
  bool may_use_winograd_ = true;
};

}  // namespace ingot::driver
