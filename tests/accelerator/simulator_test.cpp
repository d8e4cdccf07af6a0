#include "device/simulator.hpp"

#include "samples.hpp"

namespace npu {
namespace {

Box row_at(Word address, Word columns) { return {Format::u8, address, 1, 1, columns, 0, 0}; }

Instruction load_row(Word address, Word columns, Word entry) {
  return {Load{Memory::tensors, row_at(address, columns), {}, Memory::accumulators, entry}};
}
Instruction double_row(Word entry, Word columns) {
  return {Compute{Operation::add_integers, entry, {entry}, {entry}, 1, columns}};
}
Instruction store_row(Word entry, Word columns, Word address) {
  return {Store{entry, row_at(address, columns)}};
}

class Simulator : public testing::Test {
 protected:
  void order(std::size_t first, std::size_t second) {
    program[first].signals[program[second].queue()] = true;
    program[second].waits[program[first].queue()] = true;
  }

  Counters run() {
    Counters counters;
    simulate(program, {}, tensors, counters);
    return counters;
  }

  void expect_fault(const char* message) {
    EXPECT_THAT([this] { run(); }, faults(message));
  }

  std::vector<Instruction> program;
  std::vector<std::byte> tensors = std::vector(1000 * line_bytes, std::byte{3});
};

TEST_F(Simulator, DependentInstructionsTakeTheSumOfTheirTimes) {
  program = {load_row(0, 10, 0), double_row(0, 10), store_row(0, 10, 10)};
  order(0, 1);
  order(1, 2);
  const Counters counters = run();
  const Word copy = latency_cycles + burst_cycles(10);
  const Word compute = pipeline_cycles + (10 * vector_cycles_per_entry);
  EXPECT_EQ(counters.cycles, copy + compute + copy);
  EXPECT_EQ(counters.stall_cycles, (ByQueue<Word>{0, copy, copy + compute}));
  EXPECT_EQ(counters.bytes, (ByQueue<Word>{160, 0, 160}));
  EXPECT_EQ(tensors[10 * line_bytes], std::byte{6});
}

TEST_F(Simulator, ACopyHidesBehindIndependentWork) {
  program = {load_row(0, 10, 0), double_row(10, 500)};
  EXPECT_EQ(run().cycles, pipeline_cycles + (500 * vector_cycles_per_entry));
}

TEST_F(Simulator, LoadsAndStoresShareTheBus) {
  program = {load_row(0, 100, 0), store_row(100, 100, 100)};
  EXPECT_EQ(run().cycles, latency_cycles + (2 * burst_cycles(100)));
}

TEST_F(Simulator, AReadThatMayPrecedeItsWriteIsAHazard) {
  program = {load_row(0, 10, 0), double_row(9, 1)};
  expect_fault("instruction 1: hazard: it reads entry 9 of the accumulators, which instruction 0 writes");
}

TEST_F(Simulator, AHazardIsReportedEvenIfTheTimingHidesIt) {
  program = {load_row(0, 1, 0), double_row(10, 1000), double_row(0, 1)};
  expect_fault("instruction 2: hazard");
}

TEST_F(Simulator, TheProgramsOrderMeansNothingBetweenQueues) {
  program = {double_row(10, 1000), double_row(0, 1), load_row(0, 1, 0)};
  expect_fault("instruction 1: hazard: it reads entry 0 of the accumulators, which instruction 2 writes");
}

TEST_F(Simulator, OverwritingWhatMayStillBeReadIsAHazard) {
  program = {store_row(0, 1, 0), load_row(1, 1, 5), load_row(1, 1, 0)};
  expect_fault("it writes entry 0 of the accumulators, which instruction 0 reads");
}

TEST_F(Simulator, DramHasHazardsToo) {
  program = {store_row(0, 4, 0), load_row(9, 1, 5), load_row(3, 1, 5)};
  expect_fault("it reads entry 3 of the tensors, which instruction 0 writes");
}

TEST_F(Simulator, AChainOfTokensOrdersItsEnds) {
  program = {load_row(0, 1, 0), double_row(5, 1), store_row(0, 1, 1)};
  order(0, 1);
  order(1, 2);
  EXPECT_EQ(run().instructions, 3);
}

TEST_F(Simulator, TokensMustPairUp) {
  program = {load_row(0, 1, 0), double_row(5, 1)};
  program[0].signals[compute_queue] = true;
  expect_fault("a token is left");
  order(0, 1);
  order(1, 0);
  expect_fault("deadlock");
}

TEST_F(Simulator, AnAccessOutOfRangeIsAFault) {
  program = {load_row(999, 2, 0)};
  expect_fault("entry 1000 of the tensors is out of range");
  program = {double_row(accumulator_entries - 1, 2)};
  expect_fault("entry 2048 of the accumulators is out of range");
  program = {{Multiply{.inputs = input_entries}}};
  expect_fault("entry 2048 of the inputs is out of range");
  program = {{Load{Memory::constants, row_at(0, 1), {}, Memory::inputs}}};
  expect_fault("entry 0 of the constants is out of range");
}

TEST_F(Simulator, AStoreZeroesTheLanesPastTheChannels) {
  program = {load_row(0, 1, 0), {Store{0, row_at(1, 1), 5}}};
  order(0, 1);
  run();
  EXPECT_EQ(tensors[line_bytes + 4], std::byte{3});
  EXPECT_EQ(tensors[line_bytes + 5], std::byte{0});
}

}  // namespace
}  // namespace npu
