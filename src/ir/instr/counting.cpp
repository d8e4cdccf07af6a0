// Chooses the tensors that get counted blocks: those that go into a record, those that are live across a
// call, and those that are assigned to a counted buffer. Each is computed straight into its block, so nothing
// is copied to be passed, returned or stored. The others stay in the arena, and are assigned by copies.
#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using enum Buffer::Kind;

void promote(Program& program) {
  std::vector<BufferId> pending;
  std::vector<std::vector<BufferId>> sources(program.buffers.size());
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    if (instruction.as<Share>() != nullptr)
      sources[index_of(operands[0].buffer)].push_back(operands[1].buffer);
    if (instruction.as<Pack>() == nullptr) return;
    for (std::size_t i = 1; i < operands.size(); ++i) pending.push_back(operands[i].buffer);
  });
  const Lifetimes lifetimes(program);
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    if (lifetimes.spans_call(lifetimes.buffers[i])) pending.push_back(static_cast<BufferId>(i));
  }

  while (!pending.empty()) {
    const BufferId id = pending.back();
    pending.pop_back();
    if (program[id].kind != arena && program[id].kind != heap) continue;
    program[id].kind = counted;
    pending = joined(std::move(pending), sources[index_of(id)]);
  }
}

void settle(const Program& program, Block& block) {
  Block settled;
  for (Instruction& instruction : block) {
    for (Block& inner : instruction.blocks) settle(program, inner);
    const bool is_allocation = instruction.as<Allocate>() != nullptr;
    if (is_allocation || instruction.as<Share>() != nullptr) {
      Operand& destination = instruction.operands[0];
      const Buffer& buffer = program[destination.buffer];
      if (is_allocation && buffer.kind == arena) continue;
      if (!is_allocation && buffer.kind != counted) {
        if (buffer.kind == heap) settled.push_back({Allocate{}, {destination}});
        instruction.action = Copy{buffer.type.bytes()};
        destination.access = Access::out;
      }
    }
    settled.push_back(std::move(instruction));
  }
  block = std::move(settled);
}

}  // namespace

void choose_counted_buffers(Program& program) {
  promote(program);
  settle(program, program.body);
}

}  // namespace ingot::instr
