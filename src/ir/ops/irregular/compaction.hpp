// Stream compaction, for loop programs: finds the positions at which a test holds.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

using PositionTest = FunctionRef<Val(const Dim& position)>;
using PutPosition = FunctionRef<void(const Dim& slot, const Dim& position)>;

/// Puts the positions below `length` that pass `test` in the slots from `found` on, in order, and advances
/// `found` until it reaches `wanted`. A slot that stays free may be written too, if it is below `wanted`. One
/// thread does all the work.
void compact(Workspace& space, const Dim& length, const Dim& wanted, const kernel::Variable& found,
             PositionTest test, PutPosition put);

}  // namespace ingot::ops
