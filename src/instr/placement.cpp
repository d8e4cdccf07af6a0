// Places buffers. Arena buffers go largest first into the lowest gap that those live at the same time leave,
// at typical values of the dims. That decides only which lies above which; the offsets then follow as
// formulas of the dims, so they are right for every shape.
#include "instr/lifetimes.hpp"
#include "instr/passes.hpp"

namespace ingot::instr {
namespace {

constexpr std::int64_t alignment = 64;

Dim padded_size(const Buffer& buffer) { return round_up(buffer.type.bytes(), alignment); }

/// At least `max(a, b)`. Taking the larger coefficient of each term keeps offsets polynomials, where nested
/// maxima would grow with the program.
Dim upper_bound(const Dim& a, const Dim& b) {
  if (surely_at_most(a, b)) return b;
  if (surely_at_most(b, a)) return a;
  const Dim difference = b - a;
  Dim bound = a + std::max<std::int64_t>(difference.constant_term(), 0);
  for (const Monomial& term : difference.terms()) bound += max(Dim(0, {term}), 0);
  return bound;
}

void place_arena(Program& program, Lifetimes& lifetimes) {
  struct Slot {
    std::int64_t size = 0;
    std::optional<std::int64_t> offset;
  };
  std::vector<Slot> slots(program.buffers.size());
  std::vector<BufferId> buffers;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (program.buffers[i].kind != Buffer::Kind::arena || lifetimes.buffers[i].accesses.empty()) continue;
    slots[i].size = std::clamp<std::int64_t>(estimate(padded_size(program.buffers[i])), 1, dim_range.high);
    buffers.push_back(static_cast<BufferId>(i));
  }
  const auto slot = [&](BufferId id) -> Slot& { return slots[index_of(id)]; };
  const auto by_offset = [&](BufferId id) { return slot(id).offset; };

  auto conflicts = arena_conflicts(program);
  std::ranges::sort(buffers, {}, [&](BufferId id) { return std::pair(-slot(id).size, id); });
  for (const BufferId id : buffers) {
    std::int64_t offset = 0;
    std::ranges::sort(conflicts[index_of(id)], {}, by_offset);
    for (const BufferId other : conflicts[index_of(id)]) {
      if (!slot(other).offset) continue;
      if (*slot(other).offset >= offset + slot(id).size) break;
      offset = std::max(offset, *slot(other).offset + slot(other).size);
    }
    slot(id).offset = offset;
  }

  std::ranges::sort(buffers, {}, [&](BufferId id) { return std::pair(by_offset(id), id); });
  for (const BufferId id : buffers) {
    const Dim end = program[id].place + padded_size(program[id]);
    for (const BufferId other : conflicts[index_of(id)]) {
      if (by_offset(other) > by_offset(id)) program[other].place = upper_bound(program[other].place, end);
    }
    program.arena_bytes = upper_bound(program.arena_bytes, end);
  }
}

/// In order of use, so that the processor's prefetching runs on from one kernel's weights into the next's.
void place_weights(Program& program) {
  std::vector<bool> is_placed(program.buffers.size());
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      Buffer& buffer = program[operand.buffer];
      if (buffer.kind != Buffer::Kind::weight || is_placed[index_of(operand.buffer)]) continue;
      is_placed[index_of(operand.buffer)] = true;
      buffer.place = program.weight_bytes;
      program.weight_bytes += padded_size(buffer);
    }
  });
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    if (!is_placed[i]) program.buffers[i].weight = {};
  }
}

}  // namespace

void place_buffers(Program& program) {
  Lifetimes lifetimes(program);
  place_weights(program);
  place_arena(program, lifetimes);
}

void copy_weights(const Program& program, std::byte* memory) {
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind == Buffer::Kind::weight) buffer.weight.copy_to(memory + buffer.place.value());
  }
}

}  // namespace ingot::instr
