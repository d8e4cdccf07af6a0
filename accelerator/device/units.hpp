// The functional units: `execute` applies an instruction to the memories, and returns its cost in cycles.
#pragma once

#include "device/memories.hpp"

namespace npu {

struct Cost {
  /// The cycles in the instruction's own queue. For a copy, they come after it has released the bus.
  Word cycles = 0;
  Word bus_cycles = 0;
  Word bus_bytes = 0;
};

Cost execute(const Load& load, Memories& memories);
Cost execute(const Store& store, Memories& memories);
Cost execute(const Multiply& product, Memories& memories);
Cost execute(const Compute& compute, Memories& memories);

}  // namespace npu
