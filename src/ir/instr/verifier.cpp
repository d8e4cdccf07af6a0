// The verifier of Instr IR. Offsets are symbolic, so overlaps are checked only at the dims' estimated values.
#include "ir/instr/abbreviations.hpp"
#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {

void verify(const Program& program) {
  using enum Buffer::Kind;
  std::vector<bool> is_written(program.buffers.size());
  std::vector<bool> is_allocated(program.buffers.size());
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      const std::size_t id = index_of(operand.buffer);
      const Buffer::Kind kind = program[operand.buffer].kind;
      if (kind == input || kind == weight) {
        invariant(operand.access == Access::in, "an input or a weight is written");
      } else if (operand.access == Access::bind) {
        is_allocated[id] = true;
        is_written[id] = instruction.as<Allocate>() == nullptr;
      } else if (kind != exchange) {
        invariant(kind == arena || is_allocated[id], "a buffer is used before it is allocated");
        invariant(operand.access == Access::out || is_written[id], "a buffer is read before it is written");
        is_written[id] = true;
      }
    }
  });

  Lifetimes lifetimes(program);
  for (const BufferId id : lifetimes.in_arena)
    invariant(!lifetimes.spans_call(lifetimes[id]), "an arena buffer is live across a call");

  const auto conflicts = arena_conflicts(lifetimes);
  const Expansion expand(program.layout, [](const Dim& dim) { return Dim(estimate(dim)); });
  const auto typical = [&](const Dim& dim) { return estimate(expand(dim)); };
  const auto end_of = [&](const Buffer& buffer) { return typical(buffer.place + buffer.type.bytes()); };
  for (std::size_t id = 0; id < conflicts.size() && program.arena_bytes != 0; ++id) {
    const Buffer& buffer = program.buffers[id];
    for (const BufferId other : conflicts[id]) {
      invariant(end_of(buffer) <= typical(program.arena_bytes), "a buffer is outside the arena");
      invariant(
          end_of(buffer) <= typical(program[other].place) || end_of(program[other]) <= typical(buffer.place),
          "live buffers overlap");
    }
  }
}

}  // namespace ingot::instr
