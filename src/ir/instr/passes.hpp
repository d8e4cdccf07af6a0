// Lowering to Instr IR, and the passes over it, in the order in which they run.
#pragma once

#include "ir/instr/ir.hpp"
#include "ir/ops/families.hpp"

namespace ingot::instr {

/// A back end's callback that builds the kernel for a `fused` node. It receives the layouts of the node's
/// operands, followed by the layout of its result.
using KernelMaker = FunctionRef<Launch(const graph::Node&, std::vector<ops::StridedView>)>;

/// Lowers fused Graph IR to Instr IR. Every value gets its own buffer, except for views: a movement outside
/// any kernel is a view of its operand, the parts of an `assemble` are views of its result, and a row that a
/// loop stacks is a view of the stacked result. Each region of a closure becomes a function.
Program lower(const graph::Function& function, KernelMaker make_kernel);
/// Decides which tensors are reference-counted (counting.cpp). This is the last step of `lower`. Before it,
/// every temporary has an `Allocate` and every assignment is a `Share`.
void choose_counted_buffers(Program& program);

/// Defines the symbols that abbreviate formulas of the inputs' dims at the start of a run (hoisting.cpp).
void hoist_dims(Program& program);
/// Reorders launches to lower the peak of live memory (ordering.cpp).
void order_for_least_memory(Program& program);
/// Removes copies whose source can be computed in the destination (sharing.cpp).
void elide_copies(Program& program);
/// Lets a caller pass the same memory for output i and input i, for each i below `count`. The two must have
/// the same type. A run that fails leaves those inputs unchanged. The instructions that compute those outputs
/// must come after the last `Call` (overwriting.cpp).
void allow_overwriting(Program& program, std::size_t count);
/// Stores kernels' results over arguments that are no longer needed (sharing.cpp).
void compute_in_place(Program& program);
/// Assigns offsets to weights and arena buffers (placement.cpp).
void place_buffers(Program& program);
/// Places a program's weights again, so that it can use one block of weights together with `other`. A weight
/// that `other` also has takes the offset that it has there, and the rest come after the weights of `other`.
void share_weights(Program& program, const Program& other);
/// Copies the weights to their offsets in `memory`, which must hold `weight_bytes`.
void copy_weights(const Program& program, std::byte* memory);
/// Inserts a `Release` after the last use of each heap or counted buffer (releasing.cpp).
void release_after_last_use(Program& program);

}  // namespace ingot::instr
