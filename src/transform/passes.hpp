// The passes over Graph IR. Each has a file that opens with its algorithm; driver/pipeline.cpp orders them.
#pragma once

#include <map>

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// A copy of a function in which the named input symbols are constants.
graph::Function specialize(const graph::Function& function, const std::map<std::string, std::int64_t>& dims);

void eliminate_dead_code(graph::Function& function);
void eliminate_common_code(graph::Function& function);
void fold_constants(graph::Function& function);
void simplify(graph::Function& function);
/// The part of `simplify` that leaves transposes as they are, for `sink_transposes` to cancel.
void simplify_algebra(graph::Function& function);
void recognize_composites(graph::Function& function);
/// Leaves those that a back end `keeps`.
void lower_composites(graph::Function& function, FunctionRef<bool(const graph::Node&)> keeps);
/// Computes on codes where the function would dequantize them first.
void realize(graph::Function& function);
void merge_rescales(graph::Function& function);
void sink_transposes(graph::Function& function);
void fold_scales(graph::Function& function);
void merge_products(graph::Function& function);
void multiply_outer_products(graph::Function& function);
void split_reductions(graph::Function& function);

/// Puts operators that can share a kernel into one `fused` node.
void fuse(graph::Function& function);
/// Puts each operator that still needs a kernel into a `fused` node of its own.
void outline_rest(graph::Function& function);

// Concat and split without copies, in views.cpp. The first runs before fusion, and the others after
// outlining.
void assemble_concats(graph::Function& function);
void copy_stray_parts(graph::Function& function);
void slice_in_place(graph::Function& function);

/// Stores the f32 weights and intermediates that contractions read as `dtype`. It runs last.
void narrow_operands(graph::Function& function, DType dtype);

}  // namespace ingot::passes
