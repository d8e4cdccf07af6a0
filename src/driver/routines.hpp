// Builds a program's Kernel IR: a kernel for each fused group, and then the entry point that launches them.
#pragma once

#include <unordered_map>

#include "driver/pipeline.hpp"

namespace ingot::driver {

/// Groups whose kernels have the same text, such as the layers of a transformer, share one kernel.
class RoutineBuilder {
 public:
  RoutineBuilder(const Pipeline& pipeline, bool verifies) : pipeline_(pipeline), verifies_(verifies) {}

  /// Schedules `fused`, a node of `function`. `layouts` has the strides of its operands and of its result.
  instr::Launch add_kernel(const graph::Function& function, const graph::Node& fused,
                           std::vector<ops::StridedView> layouts);
  void add_entry(const instr::Program& program);

  const Routines& routines() const { return routines_; }
  const cpu::Routine& kernel_of(const graph::Node& fused) const {
    return routines_.kernels[kernels_by_node_.at(&fused)];
  }

 private:
  /// Schedules one variant of a launch's group, and appends it to the launch.
  void add_variant(instr::Launch& launch, const graph::Function& function, const loops::Group& group,
                   const Dim& condition);
  /// Returns the number of the kernel that has this text, adding it if it is new.
  std::size_t intern(const kernel::Function& kernel);

  const Pipeline& pipeline_;
  bool verifies_;
  Routines routines_;
  std::unordered_map<std::string, std::size_t> kernels_by_text_;
  std::unordered_map<const graph::Node*, std::size_t> kernels_by_node_;
};

}  // namespace ingot::driver
