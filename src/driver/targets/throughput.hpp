// A roofline model of a target. Its estimates need only rank the ways to cut a model, so round numbers do.
#pragma once

#include "driver/targets/target.hpp"
#include "ir/ops/families.hpp"

namespace ingot::driver {

inline bool is_integer_contraction(const graph::Node& node) {
  return node.as<ops::Contraction>() != nullptr && !is_float(node.result()->dtype());
}

struct Throughput {
  double contraction_operations_per_second;
  double other_operations_per_second;
  double bytes_per_second;
  double launch_seconds;

  double seconds(const graph::Node& node, NodeWork work) const {
    const bool is_contraction = node.as<ops::Contraction>() != nullptr ||
                                node.as<ops::Composite>() != nullptr || !node.regions().empty();
    const double arithmetic =
        work.operations / (is_contraction ? contraction_operations_per_second : other_operations_per_second);
    // Elementwise work and movement fuse into a neighbour's kernel, so they touch no memory of their own.
    if (node.as<ops::Elementwise>() != nullptr || node.as<ops::Movement>() != nullptr) return arithmetic;
    // Prefetching hides much of the smaller cost behind the larger.
    const auto [smaller, larger] = std::minmax({arithmetic, work.bytes / bytes_per_second});
    return launch_seconds + larger + (smaller / 2);
  }
};

}  // namespace ingot::driver
