// How the device holds Ingot's tensors. The last axis is the channels, and the one before it the width.
#pragma once

#include "compiler/layer.hpp"
#include "ingot/graph_view.hpp"
#include "ingot/layout.hpp"

namespace npu {

/// The first dim, if the driver runs one sample at a time along it. No other dim may be symbolic.
using Batch = std::optional<ingot::ValueView::Shape::value_type>;
Batch batch_of(const ingot::ValueView& value);

/// Returns nullopt for a dtype or a shape that the device cannot hold.
std::optional<Image> image_of(const ingot::ValueView& value);

/// Returns the blocked layout [batch, planes, other axes..., lanes]. A plane is a block of `lanes` channels.
ingot::Layout layout_of(const ingot::ValueView& value);
/// Returns the shape in that layout, without the batch.
std::vector<Word> packed_shape_of(const ingot::ValueView& value);

}  // namespace npu
