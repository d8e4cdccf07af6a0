// Escape analysis: chooses the tensors that live in reference-counted blocks.
//
// A tensor escapes if it is stored in a record, is live across a call, or is assigned to a tensor that
// escapes. It is then computed directly in its block, so passing, returning or storing it needs no copy.
// Other tensors stay in the arena or on the heap, and assignments to them become copies. If %b does not
// escape:
//
//   allocate bind %a                  launch exp(in %x, out %a)
//   launch exp(in %x, out %a)    =>   copy out %b, in %a
//   share bind %b, in %a
#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using enum Buffer::Kind;

/// Changes the kind of every escaping buffer to `counted`, using a worklist.
void mark_escaping(Program& program) {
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

/// Removes the allocations of arena buffers, and turns each `Share` into an uncounted buffer into a `Copy`.
void lower_uncounted(const Program& program, Block& block) {
  Block lowered;
  for (Instruction& instruction : block) {
    for (Block& inner : instruction.blocks) lower_uncounted(program, inner);
    const bool is_allocation = instruction.as<Allocate>() != nullptr;
    if (is_allocation || instruction.as<Share>() != nullptr) {
      Operand& destination = instruction.operands[0];
      const Buffer& buffer = program[destination.buffer];
      if (is_allocation && buffer.kind == arena) continue;
      if (!is_allocation && buffer.kind != counted) {
        if (buffer.kind == heap) lowered.push_back({Allocate{}, {destination}});
        instruction.action = Copy{buffer.type.bytes()};
        destination.access = Access::out;
      }
    }
    lowered.push_back(std::move(instruction));
  }
  block = std::move(lowered);
}

}  // namespace

void choose_counted_buffers(Program& program) {
  mark_escaping(program);
  lower_uncounted(program, program.body);
}

}  // namespace ingot::instr
