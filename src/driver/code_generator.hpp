#pragma once

#include <unordered_map>

#include "backend/cpu/llvm.hpp"
#include "driver/pipeline.hpp"

namespace ingot::driver {

/// Collects the routines of one program, each distinct kernel once, and compiles them in parallel.
class CodeGenerator {
 public:
  CodeGenerator(const Pipeline& pipeline, const Options& options) : pipeline_(pipeline), options_(options) {}

  /// `fused` is a node of `function`.
  instr::Launch add_kernel(const graph::Function& function, const graph::Node& fused,
                           std::vector<ops::StridedView> layouts);
  void add_entry(const instr::Program& program);

  const std::vector<cpu::Routine>& routines() const { return routines_; }
  /// The number of the routine that a node runs.
  std::size_t kernel_of(const graph::Node& fused) const { return kernels_by_node_.at(&fused); }

  /// One result for each routine that the processor runs.
  std::vector<std::string> emit(cpu::Format format) const {
    return emit(std::span(routines_).subspan(device_kernels()), format);
  }
  std::vector<std::string> emit(std::span<const cpu::Routine> routines, cpu::Format format) const;
  /// The kernels, for a device to compile.
  std::string device_source() const;

 private:
  void add(cpu::Routine routine);
  /// Adds the kernel, unless it has one of the same text.
  std::size_t number_of(const kernel::Function& kernel);
  /// They are the first routines.
  std::size_t device_kernels() const { return pipeline_.device ? kernels_by_text_.size() : 0; }

  const Pipeline& pipeline_;
  const Options& options_;
  std::vector<cpu::Routine> routines_;
  std::unordered_map<std::string, std::size_t> kernels_by_text_;
  std::unordered_map<const graph::Node*, std::size_t> kernels_by_node_;
};

}  // namespace ingot::driver
