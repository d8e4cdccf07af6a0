// The terms that the cost models share: the schedules' models, the partitioner's and the profiler's.
#pragma once

#include "ir/graph/ir.hpp"
#include "ir/ops/families.hpp"

namespace ingot::loops {

inline double real(std::int64_t count) { return static_cast<double>(count); }

/// Returns a dim's value at the typical sizes, but at least 1, so that a model can divide by it.
inline std::int64_t typical(const Dim& dim) { return std::max<std::int64_t>(estimate(dim), 1); }

/// Returns how many products a dot instruction or a tensor core computes in the time of one multiply-add: as
/// many as there are operands in the width of a sum. That is 2 for bf16 and 4 for bytes.
inline std::int64_t dot_depth(DType operands, DType sums) { return size_of(sums) / size_of(operands); }

/// Returns the dot depth of a widening contraction, and 1 for any other node.
inline std::int64_t dot_depth(const graph::Node& node) {
  const bool widens = node.as<ops::Contraction>() != nullptr && node.as<ops::Contraction>()->widens;
  return widens ? dot_depth(node.operand(0)->dtype(), node.result()->dtype()) : 1;
}

/// Returns the time of arithmetic and memory traffic that run together: a roofline with a rounded corner.
/// Prefetching hides the shorter of the two behind the longer, except for the fraction `exposed`.
inline double overlapped(double arithmetic, double memory, double exposed) {
  return std::max(arithmetic, memory) + (std::min(arithmetic, memory) * exposed);
}

}  // namespace ingot::loops
