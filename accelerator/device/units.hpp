// What each instruction does, and what that takes.
#pragma once

#include "device/memories.hpp"

namespace npu {

struct Effort {
  /// In its own queue: for a copy, after it has let go of the bus.
  Word cycles = 0;
  Word bus_cycles = 0;
  Word bus_bytes = 0;
};

Effort execute(const Load& load, Memories& memories);
Effort execute(const Store& store, Memories& memories);
Effort execute(const Multiply& product, Memories& memories);
Effort execute(const Compute& compute, Memories& memories);

}  // namespace npu
