// Helpers shared by the passes that prepare contractions for the register tile.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::cpu {

/// Whether `y` is a contraction that suits a register tile, and is not yet packed.
bool is_dense_product(graph::Term y);

/// Whether `y` is a dense product with plain steps, and no sliding window would be faster on this target.
bool is_plain_product(graph::Term y, const Target& target);

/// Whether `y` is a matrix product whose second operand is better read where it is than packed on every run.
bool is_read_in_place(graph::Term y, const Target& target);

/// Restates a matrix product for the schedule of inner products, or returns a null term if that does not suit
/// it.
graph::Term as_inner_products(graph::Term y, const Target& target);

/// Appends `count` zeros to each of the `groups` equal segments of an axis.
graph::Term with_padded_depth(graph::Term x, std::int64_t axis, std::int64_t groups, const Dim& count);

/// Rebuilds the contraction `y` with these operands, and makes a convolution's padding explicit.
graph::Term with_packed_weights(graph::Term y, graph::Term x, graph::Term weights);

/// Converts the first operands of u8 × i8 products to i8, if the target's only byte dot is i8 × i8.
void make_operands_signed(graph::Function& function, const Target& target);

}  // namespace ingot::cpu
