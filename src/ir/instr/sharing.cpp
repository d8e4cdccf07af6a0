// Makes one buffer of two. A copy goes if its source can be computed straight into its destination, and a
// kernel's result takes the memory of an argument that it is the last to read, and reads in step.
#include <numeric>

#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using enum Buffer::Kind;

/// Disjoint sets of buffers, each with the lifetime of them all.
class Merger {
 public:
  explicit Merger(Program& program)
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

  /// Whether `operand` is the whole of an arena buffer that has the size of `other`.
  bool is_temporary_like(const Operand& operand, const Operand& other) {
    return buffer(operand).kind == arena && operand.offset == 0 &&
           buffer(operand).type.bytes() == buffer(other).type.bytes();
  }

  void merge(const Operand& from, const Operand& into) {
    lifetimes_[find(into.buffer)].absorb(lifetime(from));
    parents_[index_of(find(from.buffer))] = index_of(find(into.buffer));
  }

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

/// Whether a launch reads `memory` only as an argument that its result, `result`, may overwrite.
bool can_overwrite(Merger& merger, const Instruction& instruction, const Operand& memory,
                   const Operand& result) {
  const auto* launch = instruction.as<Launch>();
  const auto& operands = instruction.operands;
  if (launch == nullptr || merger.find(operands[launch->arguments].buffer) != merger.find(result.buffer))
    return false;
  const auto is_in_memory = [&](const Operand& operand) {
    return merger.find(operand.buffer) == merger.find(memory.buffer);
  };
  return std::ranges::count_if(operands, is_in_memory) == 1 &&
         std::ranges::any_of(launch->overwritable, [&](std::size_t i) {
           return is_in_memory(operands[i]) && operands[i].offset == 0;
         });
}

void merge_copied(Merger& merger, const Block& block) {
  std::unordered_map<Time, const Instruction*> earlier;
  for (const Instruction& instruction : block) {
    earlier[merger.time_of(instruction)] = &instruction;
    for (const Block& inner : instruction.blocks) merge_copied(merger, inner);
    if (instruction.as<Copy>() == nullptr) continue;
    const Operand& destination = instruction.operands[0];
    const Operand& source = instruction.operands[1];
    if (destination.offset != 0 || !merger.is_temporary_like(source, destination) ||
        merger.buffer(destination).owns_memory())
      continue;

    const Time now = merger.time_of(instruction);
    const Lifetime& from = merger.lifetime(source);
    const bool is_made_here = from.begin() >= merger.time_of(block.front());
    // A loop's next state may be computed over its last.
    const auto maker = earlier.find(from.begin());
    const bool is_in_step =
        maker != earlier.end() && can_overwrite(merger, *maker->second, destination, source);
    const bool is_undisturbed = *std::ranges::lower_bound(merger.lifetime(destination).accesses,
                                                          from.begin() + (is_in_step ? 1 : 0)) == now;
    // An output is written only once, so the source's later readers can read it there.
    const bool stays_right = from.end == now || merger.buffer(destination).kind == output;
    if (is_made_here && is_undisturbed && stays_right) merger.merge(source, destination);
  }
}

void drop_idle_copies(Block& block) {
  std::erase_if(block, [](const Instruction& instruction) {
    const auto& operands = instruction.operands;
    return instruction.as<Copy>() != nullptr && operands[0].buffer == operands[1].buffer;
  });
  for (Instruction& instruction : block) {
    for (Block& inner : instruction.blocks) drop_idle_copies(inner);
  }
}

}  // namespace

void elide_copies(Program& program) {
  Merger merger(program);
  merge_copied(merger, program.body);
  merger.rename();
  drop_idle_copies(program.body);
}

void compute_in_place(Program& program) {
  Merger merger(program);
  for_each_instruction(program.body, [&](Instruction& instruction) {
    const auto* launch = instruction.as<Launch>();
    if (launch == nullptr) return;
    Operand& result = instruction.operands[launch->arguments];
    const Time now = merger.time_of(instruction);
    if (merger.buffer(result).kind != arena || merger.lifetime(result).begin() != now) return;

    for (const std::size_t candidate : launch->overwritable) {
      Operand& argument = instruction.operands[candidate];
      if (!can_overwrite(merger, instruction, argument, result) ||
          !merger.is_temporary_like(argument, result) || merger.lifetime(argument).end != now)
        continue;
      merger.merge(result, argument);
      argument.access = result.access = Access::inout;
      return;
    }
  });
  merger.rename();
}

}  // namespace ingot::instr
