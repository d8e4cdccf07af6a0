// The passes over Graph IR. Each is defined in a file that opens with its algorithm and an example, and
// driver/phases.cpp puts them in order.
#pragma once

#include <map>

#include "ir/graph/ir.hpp"

namespace ingot::passes {

// simplify/

/// Returns a copy of a function in which `dims` replace the input symbols that they name.
graph::Function specialize(const graph::Function& function, const std::map<std::string, Dim>& dims);
/// Makes a function with `random_key` nodes pure. It must run before anything moves, merges or repeats nodes.
/// Running it again changes nothing.
void split_random_keys(graph::Function& function);
/// Inlines calls, unrolls recursion over known data, and replaces reads of references by their known
/// contents. Its work is bounded, and whatever it leaves is done at run time.
void evaluate_partially(graph::Function& function);
void eliminate_dead_code(graph::Function& function);
void eliminate_common_code(graph::Function& function);
void fold_constants(graph::Function& function);
/// Applies algebraic identities, and turns transposes that move no data into reshapes.
void simplify(graph::Function& function);
/// Applies only the identities, and leaves transposes for `sink_transposes` to cancel.
void simplify_algebra(graph::Function& function);
/// Moves the work that can be done for all rows at once out of a loop over a sequence.
void hoist_sequences(graph::Function& function);
/// Replaces each composite operator by its lowering, unless the back end `keeps` it whole.
void lower_composites(graph::Function& function, FunctionRef<bool(const graph::Node&)> keeps);
/// Folds constant scales into the weights of the contraction before or after them.
void fold_scales(graph::Function& function);
/// Folds constant scales only into the weights before them.
void fold_scales_backward(graph::Function& function);
/// Merges the contractions that read the same input into one, where that pays. If `example` is given, which
/// is another version of the same model, those that are merged there are merged in any case.
void merge_products(const graph::Function* example, graph::Function& function);
/// Turns matrix products of depth 1 into elementwise multiplications.
void multiply_outer_products(graph::Function& function);
/// Splits long reductions of few rows into two stages, so that threads can share them.
void split_reductions(graph::Function& function);

// recognize/

/// Replaces formulas that a model writes out, such as softmax or attention, by composite operators.
void recognize_composites(graph::Function& function);

// quantize/

/// Replaces arithmetic on dequantized floats by arithmetic on their integers.
void realize(graph::Function& function);
/// Merges the scales, shifts and clamps after an integer product into one `requantize`.
void merge_rescales(graph::Function& function);
/// Stores the f32 weights and intermediates that contractions read as `dtype`. It runs last.
void narrow_operands(graph::Function& function, DType dtype);

// layout/

/// Moves transposes towards the outputs until they cancel.
void sink_transposes(graph::Function& function);
/// Also sinks them past pools, which then take each plane as an image of one channel.
void pool_planes(graph::Function& function);
/// Assembles each concat of more than `widest` parts, so that no kernel has to choose among them all.
void assemble_wide_concats(std::size_t widest, graph::Function& function);

/// These three make concat and split free of copies. The first runs before fusion, and the others after
/// `outline_rest`.
void assemble_concats(graph::Function& function);
void copy_stray_parts(graph::Function& function);
void slice_in_place(graph::Function& function);

// fuse/

/// Skips costly work whose result a `select` throws away. It runs after packing, so no weight is stored
/// twice.
void predicate(graph::Function& function);
/// Puts operators that can share a kernel into one `fused` node. `transposes_in_blocks` says whether the
/// target has a blocked transposition.
void fuse(bool transposes_in_blocks, graph::Function& function);
/// Puts each operator that still needs a kernel into a `fused` node of its own.
void outline_rest(graph::Function& function);

}  // namespace ingot::passes
