#include "device/program.hpp"

#include "device/simulator.hpp"
#include "samples.hpp"

namespace npu {
namespace {

constexpr Word constant_lines = 16;

/// This program has an instruction of each kind.
Program tiny_program() {
  const auto one = [](Format format, Word address) { return Box{format, address, 1, 1, 1, 0, 0}; };
  return {{.is_batched = true,
           .tensor_lines = 5,
           .inputs = {{0, 0, Format::u8, {1, lanes}}},
           .outputs = {{0, 1, Format::bits32, {1, lanes}}},
           .instructions = {
               {Load{Memory::constants, one(Format::square, 0), {}, Memory::weights}},
               {Load{Memory::tensors, one(Format::u8, 0), {}, Memory::inputs}, {}, {false, true, false}},
               {Multiply{}, {true, false, false}},
               {Compute{Operation::to_float}, {}, {false, false, true}},
               {Store{0, one(Format::bits32, 1)}, {false, true, false}},
           }}};
}

void expect_refusal(const std::vector<std::byte>& bytes, const char* message) {
  EXPECT_THAT([&] { decode(bytes, constant_lines); }, faults(message));
}

TEST(Format, AProgramComesBackTheSame) {
  const std::vector<std::byte> bytes = encode(tiny_program());
  EXPECT_EQ(encode(decode(bytes, constant_lines)), bytes);
}

TEST(Format, AnotherVersionOrLengthIsRefused) {
  std::vector<std::byte> bytes = encode(tiny_program());
  for (auto end = bytes.begin(); end != bytes.end(); ++end) expect_refusal({bytes.begin(), end}, "program");
  bytes.emplace_back();
  expect_refusal(bytes, "bytes after the program's end");
  bytes[4] = std::byte{2};
  expect_refusal(bytes, "has version 2, and this driver reads version 1");
  bytes[0] = std::byte{0};
  expect_refusal(bytes, "not a program for npu-sim");
}

TEST(Format, WhatLeavesTheMemoriesIsRefusedAtLoad) {
  EXPECT_THAT([] { decode(encode(tiny_program()), constant_lines - 1); }, faults("outside a memory"));
  Program program = tiny_program();
  program[0].outputs[0].address = 2;
  expect_refusal(encode(program), "a port that is outside its tensors");
  program = tiny_program();
  std::get<Load>(program[0].instructions[1].work).target = Memory::weights;
  expect_refusal(encode(program), "a field that is out of range");
}

TEST(Format, ADamagedProgramThatLoadsStaysInRange) {
  const std::vector<std::byte> whole = encode(tiny_program());
  const std::vector<std::byte> constants(constant_lines * line_bytes);
  int loaded = 0;
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::vector<std::byte> bytes = whole;
    bytes[place] ^= place % 4 == 0 ? std::byte{0x07} : std::byte{0x80};
    try {
      const Routine routine = decode(bytes, constant_lines).at(0);
      ++loaded;
      std::vector<std::byte> tensors(routine.tensor_lines * line_bytes);
      Counters counters;
      simulate(routine.instructions, constants, tensors, counters);
    } catch (const Fault& fault) {
      EXPECT_THAT(fault.what(), testing::Not(testing::ContainsRegex("entry .* is out of range"))) << place;
    }
  }
  EXPECT_GT(loaded, 0);
}

}  // namespace
}  // namespace npu
