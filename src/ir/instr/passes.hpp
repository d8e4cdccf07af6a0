// Lowering to Instr IR, and the passes over it, in the order in which they run.
#pragma once

#include "ir/instr/ir.hpp"
#include "ir/ops/families.hpp"

namespace ingot::instr {

/// A back end's kernel for a `fused` node, given how its operands and then its result lie in their buffers.
using KernelMaker = FunctionRef<Launch(const graph::Node&, std::vector<ops::StridedView>)>;

/// Every value gets a buffer of its own, except for views. A movement outside any kernel is a view of its
/// operand, the parts of an `assemble` are views of the whole, and a row that a loop stacks is one of the
/// stack. Each region of a closure becomes a function.
Program lower(const graph::Function& function, KernelMaker make_kernel);
/// The last step of that, before which every temporary is allocated and every assignment shares.
void choose_counted_buffers(Program& program);

void order_for_least_memory(Program& program);
void elide_copies(Program& program);
void compute_in_place(Program& program);
/// Gives weights and arena buffers their offsets.
void place_buffers(Program& program);
/// Into memory of `weight_bytes`, at those offsets.
void copy_weights(const Program& program, std::byte* memory);
void release_after_last_use(Program& program);

}  // namespace ingot::instr
