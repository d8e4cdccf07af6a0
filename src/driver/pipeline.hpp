// From Graph IR to a module.
#pragma once

#include "cpu/target.hpp"
#include "driver/options.hpp"
#include "graph/ir.hpp"
#include "runtime/image.hpp"

namespace ingot::driver {

/// A copy of the entry point with the shapes and dims of `options` fixed. The interpreter target runs this.
graph::Function specialize(const graph::Program& program, const Options& options);

runtime::Signature signature_of(const graph::Function& function);

/// The image's summary is a JSON object: `target`; `inputs` and `outputs` (name, dtype, shape, where a dim is
/// a number or the text of an expression); `kernels` (name, operators, origins, result), in the order in
/// which the program lists them; `weight_bytes`; and `workspace_bytes`, for one thread, a number or an
/// expression.
runtime::Image compile(const graph::Program& program, const Options& options);

/// For a processor that no name describes.
runtime::Image compile(const graph::Program& program, const Options& options, const cpu::Target& target);

enum class Stage : std::uint8_t { graph, optimized, fused, instr, kernel, llvm, assembly };

/// The entry point at `graph`, `optimized` or `fused`.
graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options);

/// The text of a later stage.
std::string code_at(Stage stage, const graph::Program& program, const Options& options);

}  // namespace ingot::driver
