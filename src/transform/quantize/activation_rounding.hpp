// The passes for products whose weights are in a block format. They find two forms:
//
//   matmul(x, transpose(decode_blocks(w)))
//   matmul(x, transpose(gather(decode_blocks(w), chosen)))      a mixture of experts
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Makes each such product whose weights are quantized read `round_blocks(x)`.
void round_activations(graph::Function& function);

/// Replaces each such product by a `block_product`. If the target computes `on_integers`, a product of
/// rounded activations takes them encoded.
void form_block_products(bool on_integers, graph::Function& function);

}  // namespace ingot::passes
