// Packing a tensor to a layout, and back, as movements that fuse with their neighbours.
#pragma once

#include "ingot/layout.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::partition {

/// With an order and blocks for every axis, or with none if it changes nothing. Throws if it does not fit the
/// type, and blames `asker`.
Layout normalized(Layout layout, const TensorType& type, std::string_view asker);

// These take such a layout.
TensorType packed_type(const TensorType& type, const Layout& layout);
graph::Term to_layout(graph::Term x, const Layout& layout);
graph::Term from_layout(graph::Term packed, const Shape& shape, const Layout& layout);

}  // namespace ingot::partition
