// From Graph IR to a module.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/gpu/target.hpp"
#include "backend/loops/elements.hpp"
#include "backend/standalone/library.hpp"
#include "driver/options.hpp"
#include "ir/graph/ir.hpp"
#include "ir/instr/ir.hpp"
#include "runtime/module/image.hpp"

namespace ingot::driver {

template <class Ir>
struct Pass {
  std::string_view name;
  std::function<void(Ir&)> run;
  bool is_optional = true;
};

/// All that is done to a program for one target, in order.
struct Pipeline {
  cpu::Target target;
  /// If the kernels run on a device, `target` only launches them.
  std::optional<gpu::Target> device;
  std::vector<Pass<graph::Function>> optimization;
  std::vector<Pass<graph::Function>> fusion;
  std::function<loops::Kernel(const loops::Group&)> schedule;
  std::vector<Pass<instr::Program>> memory;
};

/// The processor that `options` name, with the advice of their records, or the one that drives their device.
cpu::Target target_of(const Options& options);

/// Throws if the target lacks the precision.
inline std::optional<gpu::Target> device_of(const Options& options) {
  return gpu::target_named(options.target, options.precision);
}

/// `overwritten` is that of `Options`.
Pipeline pipeline_for(const cpu::Target& target, const std::optional<gpu::Target>& device = std::nullopt,
                      std::size_t overwritten = 0);

/// Whether a composite should not be lowered.
using Keeps = std::function<bool(const graph::Node&)>;

/// What is done to a function before it is cut for several devices: the start of every pipeline, so that a
/// part which goes through its own ends as it would have uncut. Only if it `realizes` does it compute on
/// codes.
std::vector<Pass<graph::Function>> passes_before_cut(bool realizes, const Keeps& keeps);

std::vector<std::string> optional_passes(const Pipeline& pipeline);
/// Throws if `options` disables a pass that is unknown or required.
void check_disabled(const Pipeline& pipeline, const Options& options);

/// Runs the passes that `options` does not disable.
void run_passes(std::span<const Pass<graph::Function>> passes, graph::Function& function,
                const Options& options);

/// A copy of the entry point with the shapes and dims of `options` fixed. The interpreter target runs this.
graph::Function specialize(const graph::Program& program, const Options& options);

runtime::Signature signature_of(const graph::Function& function);
/// With other types, which mention the same symbols.
runtime::Signature signature_of(const graph::Function& function, const std::vector<ValueType>& inputs,
                                const std::vector<ValueType>& outputs);

/// The image's summary is a JSON object: `target`; `inputs` and `outputs` (name, dtype, shape, where a dim is
/// a number or the text of an expression); `kernels` (name, operators, origins, result), in the order in
/// which the program lists them; `weight_bytes`; and for one thread `workspace_bytes`, `peak_bytes` and
/// `peak_tensor_bytes`, each a number or a formula.
runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline);

/// Specializes the program and compiles it.
runtime::Image compile(const graph::Program& program, const Options& options, const cpu::Target& target);

/// Whether a module for it could be loaded. Any other target has only libraries.
inline bool has_runtime(const cpu::Target& target) { return target.pointer_bytes() == sizeof(std::int64_t); }
/// For the summary of such a target.
runtime::Image image_without_code(const graph::Program& program, const Options& options);

/// Compiles a program into a C library.
std::vector<standalone::File> compile_library(const graph::Program& program, Options options,
                                              const standalone::Settings& settings);

enum class Stage : std::uint8_t { graph, optimized, fused, instr, kernel, source, llvm, assembly };

/// The entry point at `graph`, `optimized` or `fused`.
graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options);

/// The text of a later stage.
std::string code_at(Stage stage, const graph::Program& program, const Options& options);

}  // namespace ingot::driver
