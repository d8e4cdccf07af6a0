// Two passes that merge buffers by coalescing, as a register allocator merges variables. A union-find
// structure records the merges, and the operands are renamed at the end.
//
// `elide_copies` is copy elision. It removes a copy if the source can be computed directly in the
// destination:
//
//   launch exp(in %x, out %t)      =>   launch exp(in %x, out %y)
//   copy out %y, in %t
//
// `compute_in_place` stores a kernel's result over an argument of the same size. The kernel must be the
// argument's last reader, and must read each element only to compute the same element of the result:
//
//   launch exp(in %x, out %a)      =>   launch exp(in %x, out %a)
//   launch tanh(in %a, out %b)          launch tanh(inout %a, inout %a)
#include <numeric>

#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using enum Buffer::Kind;

/// A union-find structure over buffers. Each set's lifetime is the union of its members' lifetimes.
class Coalescer {
 public:
  explicit Coalescer(Program& program)
      : program_(program), lifetimes_(program), parents_(program.buffers.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  BufferId find(BufferId id) {
    std::size_t i = index_of(id);
    while (parents_[i] != i) i = parents_[i] = parents_[parents_[i]];
    return static_cast<BufferId>(i);
  }

  const Buffer& buffer(const Operand& operand) { return program_[find(operand.buffer)]; }
  const Lifetime& lifetime(const Operand& operand) { return lifetimes_[find(operand.buffer)]; }
  Time time_of(const Instruction& instruction) const {
    return lifetimes_.instructions.at(&instruction).begin;
  }

  /// Whether `operand` starts at offset 0 of an arena buffer that has the size of `other`'s buffer.
  bool is_temporary_like(const Operand& operand, const Operand& other) {
    return buffer(operand).kind == arena && operand.offset == 0 &&
           buffer(operand).type.bytes() == buffer(other).type.bytes();
  }

  void merge(const Operand& from, const Operand& into) {
    lifetimes_[find(into.buffer)].absorb(lifetime(from));
    parents_[index_of(find(from.buffer))] = index_of(find(into.buffer));
  }

  /// Replaces each operand's buffer with the representative of its set.
  void rename() {
    for_each_instruction(program_.body, [&](Instruction& instruction) {
      for (Operand& operand : instruction.operands) operand.buffer = find(operand.buffer);
    });
  }

 private:
  Program& program_;
  Lifetimes lifetimes_;
  std::vector<std::size_t> parents_;
};

/// Whether `instruction` is a launch that can store `result` over `memory`: it must use `memory` exactly
/// once, at offset 0, as one of its `overwritable` arguments.
bool can_overwrite(Coalescer& coalescer, const Instruction& instruction, const Operand& memory,
                   const Operand& result) {
  const auto* launch = instruction.as<Launch>();
  const auto& operands = instruction.operands;
  if (launch == nullptr ||
      coalescer.find(operands[launch->arguments].buffer) != coalescer.find(result.buffer))
    return false;
  const auto is_in_memory = [&](const Operand& operand) {
    return coalescer.find(operand.buffer) == coalescer.find(memory.buffer);
  };
  return std::ranges::count_if(operands, is_in_memory) == 1 &&
         std::ranges::any_of(launch->overwritable, [&](std::size_t i) {
           return is_in_memory(operands[i]) && operands[i].offset == 0;
         });
}

/// Merges each copy's source into its destination if the source is first written in the same block, nothing
/// uses the destination between that write and the copy, and later readers still see the source's value.
void coalesce_copies(Coalescer& coalescer, const Block& block) {
  std::unordered_map<Time, const Instruction*> earlier;
  for (const Instruction& instruction : block) {
    earlier[coalescer.time_of(instruction)] = &instruction;
    for (const Block& inner : instruction.blocks) coalesce_copies(coalescer, inner);
    if (instruction.as<Copy>() == nullptr) continue;
    const Operand& destination = instruction.operands[0];
    const Operand& source = instruction.operands[1];
    if (destination.offset != 0 || !coalescer.is_temporary_like(source, destination) ||
        coalescer.buffer(destination).owns_memory())
      continue;

    const Time now = coalescer.time_of(instruction);
    const Lifetime& from = coalescer.lifetime(source);
    const bool is_defined_in_block = from.begin() >= coalescer.time_of(block.front());
    // The kernel that produces the source may itself read the destination, if it can run in place. This lets
    // a loop update its state without a copy.
    const auto producer = earlier.find(from.begin());
    const bool runs_in_place =
        producer != earlier.end() && can_overwrite(coalescer, *producer->second, destination, source);
    const bool is_destination_free = *std::ranges::lower_bound(coalescer.lifetime(destination).accesses,
                                                               from.begin() + (runs_in_place ? 1 : 0)) == now;
    // An output is written only once, so the source's later readers can read it there.
    const bool serves_later_reads = from.end == now || coalescer.buffer(destination).kind == output;
    if (is_defined_in_block && is_destination_free && serves_later_reads)
      coalescer.merge(source, destination);
  }
}

void remove_self_copies(Block& block) {
  std::erase_if(block, [](const Instruction& instruction) {
    const auto& operands = instruction.operands;
    return instruction.as<Copy>() != nullptr && operands[0].buffer == operands[1].buffer &&
           operands[0].offset == operands[1].offset;
  });
  for (Instruction& instruction : block) {
    for (Block& inner : instruction.blocks) remove_self_copies(inner);
  }
}

}  // namespace

void elide_copies(Program& program) {
  Coalescer coalescer(program);
  coalesce_copies(coalescer, program.body);
  coalescer.rename();
  remove_self_copies(program.body);
}

void compute_in_place(Program& program) {
  Coalescer coalescer(program);
  for_each_instruction(program.body, [&](Instruction& instruction) {
    const auto* launch = instruction.as<Launch>();
    if (launch == nullptr) return;
    Operand& result = instruction.operands[launch->arguments];
    const Time now = coalescer.time_of(instruction);
    if (coalescer.buffer(result).kind != arena || coalescer.lifetime(result).begin() != now) return;

    for (const std::size_t candidate : launch->overwritable) {
      Operand& argument = instruction.operands[candidate];
      if (!can_overwrite(coalescer, instruction, argument, result) ||
          !coalescer.is_temporary_like(argument, result) || coalescer.lifetime(argument).end != now)
        continue;
      coalescer.merge(result, argument);
      argument.access = result.access = Access::inout;
      return;
    }
  });
  coalescer.rename();
}

}  // namespace ingot::instr
