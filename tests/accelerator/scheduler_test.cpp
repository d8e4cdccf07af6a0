#include "compiler/scheduler.hpp"

#include "compiler/tiling.hpp"
#include "compiler/tokens.hpp"
#include "device/simulator.hpp"
#include "samples.hpp"

namespace npu {
namespace {

std::vector<Instruction> compiled(Overlap overlap) {
  std::vector<Instruction> instructions = schedule(ResidualBlock().layers);
  add_tokens(instructions, overlap);
  return instructions;
}

TEST(Scheduler, OverlapChangesOnlyTheTime) {
  ResidualBlock overlapped;
  ResidualBlock serial;
  Counters quick;
  Counters slow;
  simulate(compiled(Overlap::full), overlapped.constants, overlapped.tensors, quick);
  simulate(compiled(Overlap::none), serial.constants, serial.tensors, slow);
  EXPECT_EQ(overlapped.tensors, serial.tensors);
  EXPECT_EQ(quick.bytes, slow.bytes);
  EXPECT_EQ(quick.instructions, slow.instructions);
  const Word computing = quick.matrix_cycles + quick.vector_cycles;
  EXPECT_GT(slow.cycles, computing + slow.bus_cycles);
  EXPECT_LT(quick.cycles - computing, quick.bus_cycles / 2) << "most of the copying should be hidden";
}

TEST(Scheduler, TheCostModelIsNearTheSimulation) {
  ResidualBlock block;
  Counters counters;
  simulate(compiled(Overlap::full), block.constants, block.tensors, counters);
  Word estimate = 0;
  for (const Layer& layer : block.layers) estimate += estimate_cycles(layer, choose_tiling(layer));
  EXPECT_NEAR(estimate, counters.cycles, 0.05 * counters.cycles);
}

TEST(Scheduler, TheSimulatorNoticesWhenAnyKindOfTokenIsLeftOut) {
  constexpr std::array channels{std::pair(load_queue, compute_queue), std::pair(compute_queue, load_queue),
                                std::pair(compute_queue, store_queue), std::pair(store_queue, load_queue)};
  for (const auto& [sender, receiver] : channels) {
    std::vector<Instruction> instructions = compiled(Overlap::full);
    for (Instruction& instruction : instructions) {
      if (instruction.queue() == sender) instruction.signals[receiver] = false;
      if (instruction.queue() == receiver) instruction.waits[sender] = false;
    }
    ResidualBlock block;
    Counters counters;
    EXPECT_THAT([&] { simulate(instructions, block.constants, block.tensors, counters); }, faults("hazard"))
        << sender << " to " << receiver;
  }
}

}  // namespace
}  // namespace npu
