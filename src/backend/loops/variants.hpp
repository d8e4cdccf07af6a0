// Multiversioning: a kernel whose best plan depends on a symbolic size is built several times, and each run
// picks one *variant* by comparing that size with a limit. The size is the row count of a matrix product,
// which is 1 while a language model generates and hundreds while it reads a prompt.
//
// A variant is the same group with other typical sizes, so the usual schedules and cost models plan it:
//
//   typical rows     the variant for one row     the variant for more
//   1                the group as given          planned at the assumed sizes
//   more             planned for one row         the group as given
//
// All variants read the same packed weights. A product whose rows have no typical size has a single kernel,
// which keeps its compile time down.
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// Calls `visit` for each variant of a group, in the order in which a run tries them. The run takes the first
/// whose `condition` is not negative. The last variant's condition is 0, so it always applies.
void for_each_variant(const Group& group,
                      FunctionRef<void(const Group& variant, const Dim& condition)> visit);

/// Returns the row count for which to lay out the weights that a product's variants share. The variant for
/// one row reads every layout equally fast, so the variant for many rows decides.
std::int64_t rows_for_packing(const Dim& rows);

}  // namespace ingot::loops
