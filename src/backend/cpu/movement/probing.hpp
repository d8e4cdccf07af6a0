// Estimates what a loop nest costs by building one vector of it in a throwaway kernel. The builder knows
// which accesses are contiguous, which take shuffles and which must gather, so no operator needs a model of
// its own.
#pragma once

#include "backend/loops/elements.hpp"
#include "backend/loops/loop_nest.hpp"

namespace ingot::cpu {

using Emit = FunctionRef<void(loops::Elements&, const Index&)>;

/// Returns the trace of one vector from the nest's longest segment.
kernel::Trace trace_vector(const loops::Group& group, const loops::LoopNest& nest, Emit emit);

/// Estimates the instructions of the whole nest at the typical sizes. A vector takes those of its accesses
/// and conditions, and `arithmetic` more.
double nest_cost(const loops::LoopNest& nest, const kernel::Trace& vector, std::int64_t arithmetic);

/// Estimates the instructions that the group's elementwise nodes take for one vector.
std::int64_t arithmetic_of(const loops::Group& group);

}  // namespace ingot::cpu
