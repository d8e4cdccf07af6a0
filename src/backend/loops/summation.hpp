// Chooses the blocked summation (ir/kernel/summation.hpp) that limits a reduction's rounding error.
#pragma once

#include "ir/kernel/summation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::loops {

/// Returns the loops in which a reduction or a contraction adds at most `terms` terms to each accumulator.
/// Only sums are blocked.
inline kernel::Summation summation_for(const graph::Node& reduction, kernel::Builder& code,
                                       std::vector<kernel::Variable> accumulators, const Dim& terms) {
  if (&reduction.as<ops::Reduction>()->combiner() != &ops::summing) return {code, std::move(accumulators)};
  const bool is_product = reduction.as<ops::Contraction>() != nullptr;
  return {code, std::move(accumulators), terms,
          is_product ? kernel::product_blocks : kernel::reduction_blocks};
}

}  // namespace ingot::loops
