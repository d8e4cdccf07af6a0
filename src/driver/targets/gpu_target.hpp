// A GPU as a target. Its kernels are printed as CUDA C++ or OpenCL C, and LLVM compiles the entry point that
// launches them from the host.
#pragma once

#include "backend/gpu/target.hpp"
#include "driver/targets/target.hpp"

namespace ingot::driver {

class GpuTarget final : public Target {
 public:
  explicit GpuTarget(gpu::Target device) : device_(std::move(device)) {}

  const std::string& name() const override { return device_.name; }
  std::string fingerprint() const override { return tuning_name(); }
  std::string tuning_name() const override { return records_name(name(), device_.precision); }
  std::vector<const void*> compiler_libraries() const override;
  const cpu::Target& cpu_for(std::string_view purpose) const override;

  PhaseSettings phase_settings() const override;

  kernel::Processor processor() const override { return kernel::Processor::gpu; }
  bool has_own_memory() const override { return true; }
  void check_supported(const graph::Function& function) const override;
  loops::Kernel schedule(const loops::Group& group) const override;
  void configure(instr::KernelVariant& variant, const loops::Group& group, const loops::Kernel& kernel,
                 KernelSink add_helper) const override;

  double seconds(const graph::Node& node) const override;
  double transfer_seconds(std::int64_t bytes) const override;
  std::int64_t weight_bytes(const graph::Node& node, std::int64_t bytes) const override;

  ModuleCode generate(const Routines& routines, const Options& options) const override;
  std::string list(const Routines& routines, Stage stage, const Options& options) const override;

 private:
  std::string source_of(std::span<const cpu::Routine> kernels) const;

  gpu::Target device_;
};

}  // namespace ingot::driver
