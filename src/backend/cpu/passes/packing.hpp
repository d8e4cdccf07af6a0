// What the passes that prepare contractions share.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::cpu {

/// Whether `y` is a contraction that suits a register tile, and is not yet packed.
bool is_dense_product(graph::Term y);

/// Whether `x` is an argument, such as an input of the program, or a view of one.
bool is_view_of_input(graph::Term x);

/// Whether `y` is such a contraction of f32 or f64, and no sliding window would be faster on this target.
bool is_float_product(graph::Term y, const Target& target);

/// The contraction `y` with these operands, and with a convolution's padding made explicit.
graph::Term with_packed_weights(graph::Term y, graph::Term x, graph::Term weights);

/// Gives products signed bytes for their first operand, if the target has a dot only for those.
void sign_codes(graph::Function& function, const Target& target);

}  // namespace ingot::cpu
