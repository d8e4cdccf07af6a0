// What a kernel must do, whichever way it is scheduled.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::measure {

/// Two for each summand of a contraction, and one for each other summand or computed element.
struct Operations {
  /// As the model defines its operators, whatever the algorithm.
  Dim defined;
  /// By the chosen algorithms, in the time of an f32's: Winograd's convolution and dots take fewer.
  Dim performed;
};

Operations count_operations(const graph::Node& fused);

/// For each operand of a `fused` node, the bytes that its result can depend on.
std::vector<Dim> count_bytes_read(const graph::Node& fused);

}  // namespace ingot::measure
