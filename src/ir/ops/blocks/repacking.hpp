// Packs blocks with Graph IR's operators, for bytes that are known only when the model runs.
#pragma once

#include "ir/graph/builder.hpp"
#include "ir/ops/blocks/block_format.hpp"

namespace ingot::ops {

/// Splits each byte into fields of `bits` bits, the lowest first, along a new last axis.
graph::Term bit_fields(graph::Term bytes, int bits);

/// Does what `pack_rows` does, to u8[..., rows, blocks, bytes]. A constant is packed at once.
graph::Term pack_blocks(graph::Term stored, const BlockFormat& format);

}  // namespace ingot::ops
