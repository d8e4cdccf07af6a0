// Helpers shared by the passes that prepare contractions for the register tile.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::cpu {

/// Whether `y` is a contraction that suits a register tile, and is not yet packed.
bool is_dense_product(graph::Term y);

/// Whether `x` is an argument, such as an input of the program, or a view of one.
bool is_view_of_input(graph::Term x);

/// Whether `y` is a dense product of f32 or f64, and no sliding window would be faster on this target.
bool is_float_product(graph::Term y, const Target& target);

/// Rebuilds the contraction `y` with these operands, and makes a convolution's padding explicit.
graph::Term with_packed_weights(graph::Term y, graph::Term x, graph::Term weights);

/// Converts the first operands of u8 × i8 products to i8, if the target's only byte dot is i8 × i8.
void make_operands_signed(graph::Function& function, const Target& target);

}  // namespace ingot::cpu
