// A roofline model of a target. Its estimates need only rank the ways to cut a model, so round numbers do.
#pragma once

#include "backend/loops/cost_terms.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::driver {

struct Throughput {
  double contraction_operations_per_second;
  double other_operations_per_second;
  double bytes_per_second;
  double launch_seconds;

  double seconds(const graph::Node& node) const {
    const bool is_contraction = node.as<ops::Contraction>() != nullptr ||
                                node.as<ops::Composite>() != nullptr || !node.regions().empty();
    const double arithmetic =
        ops::typical_operations(node) /
        (is_contraction ? contraction_operations_per_second : other_operations_per_second);
    // Elementwise work and movement fuse into a neighbour's kernel, so they touch no memory of their own.
    if (node.as<ops::Elementwise>() != nullptr || node.as<ops::Movement>() != nullptr) return arithmetic;
    double bytes = 0;
    for (const graph::Value* value : joined(node.operands(), node.results()))
      bytes += loops::real(ops::typical_bytes(value));
    return launch_seconds + loops::overlapped(arithmetic, bytes / bytes_per_second, 0.5);
  }
};

}  // namespace ingot::driver
