// Converts a tensor to a blocked layout and back, with movement operators that fuse with their neighbours.
// For example, order [0, 1] and blocks [1, 8] pack f32[3, 20] by padding it to [3, 24] and reshaping that to
// [3, 3, 8]. In general a transpose then orders the axes, and moves those within a block to the end.
#pragma once

#include "ingot/layout.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::partition {

/// Returns the layout with an order and a block size for every axis, or an empty layout if it changes
/// nothing. Throws if it does not fit the type; the message names `requester`.
Layout normalized(Layout layout, const TensorType& type, std::string_view requester);

// These take a normalized layout.
TensorType packed_type(const TensorType& type, const Layout& layout);
graph::Term to_layout(graph::Term x, const Layout& layout);
graph::Term from_layout(graph::Term packed, const Shape& shape, const Layout& layout);

}  // namespace ingot::partition
