// Dependence analysis with vector clocks, for a decoupled access-execute machine such as VTA. An instruction
// waits for the last conflicting instruction in each other queue, unless earlier tokens already imply that it
// has finished:
//
//   load A;  load B;  multiply A;  load A again
//
// Here the multiply waits for the first load, and the third load waits for the multiply. A queue waits for
// ever later instructions of each other queue, so tokens are taken in the order in which they are sent. All
// waits point backwards, so none can deadlock.
#include "compiler/tokens.hpp"

#include <algorithm>

namespace npu {
namespace {

bool conflict(const std::vector<Access>& these, const std::vector<Access>& those) {
  return std::ranges::any_of(these, [&](const Access& one) {
    return std::ranges::any_of(those, [&](const Access& other) {
      return one.memory == other.memory && (one.writes || other.writes) && one.first < other.end &&
             other.first < one.end;
    });
  });
}

struct Issued {
  std::int32_t position;
  std::vector<Access> accesses;
  /// The instructions that are known to have finished once this one has.
  Clock clock;
};

}  // namespace

void add_tokens(std::span<Instruction> instructions, Overlap overlap) {
  ByQueue<std::vector<Issued>> issued;
  ByQueue<Clock> clocks{};
  for (std::int32_t position = 0; position < std::ssize(instructions); ++position) {
    Instruction& instruction = instructions[position];
    const Queue queue = instruction.queue();
    std::vector<Access> accesses = accesses_of(instruction);
    Clock& clock = clocks[queue];
    clock[queue] = position + 1;
    for (const Queue other : queues) {
      const auto end = issued[other].rend();
      for (auto earlier = issued[other].rbegin(); earlier != end && earlier->position >= clock[other];
           ++earlier) {
        if (overlap == Overlap::full && !conflict(accesses, earlier->accesses)) continue;
        instructions[earlier->position].signals[queue] = true;
        instruction.waits[other] = true;
        merge_clock(clock, earlier->clock);
      }
    }
    issued[queue].push_back({position, std::move(accesses), clock});
  }
}

}  // namespace npu
