// Releases each heap or counted buffer exactly once on every path, as soon as nothing more will use it. It
// walks backwards with the set of live buffers. A block starts by releasing what only other paths need, and a
// last use that would take a count of its own takes the buffer's.
#include <ranges>
#include <set>

#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using Live = std::set<BufferId>;

Instruction release(BufferId buffer) { return {Release{}, {{buffer, 0, Access::out}}}; }

Block releases(const Live& held, const Live& needed) {
  Block block;
  for (const BufferId buffer : held) {
    if (!needed.contains(buffer)) block.push_back(release(buffer));
  }
  return block;
}

class Releaser {
 public:
  explicit Releaser(const Program& program) : program_(program) {}

  /// From what is live after the block to what is live before it.
  Live release_in(Block& block, Live live) const {
    Block reversed;
    for (Instruction& instruction : std::views::reverse(block)) {
      Block after = instruction.blocks.empty() ? step(instruction, live) : enter(instruction, live);
      std::ranges::move(after, std::back_inserter(reversed));
      reversed.push_back(std::move(instruction));
    }
    std::ranges::reverse(reversed);
    block = std::move(reversed);
    return live;
  }

 private:
  bool is_tracked(const Operand& operand) const { return program_[operand.buffer].owns_memory(); }

  /// What is live before an instruction, given what is live after it. A loop may take no turn.
  Live live_before(const Instruction& instruction, const Live& after) const {
    Live before = instruction.as<Loop>() != nullptr ? after : Live();
    for (const Block& block : instruction.blocks) {
      Live inner = after;
      for (const Instruction& last : std::views::reverse(block)) {
        last.blocks.empty() ? note_operands(last, inner) : void(inner = live_before(last, inner));
      }
      before.merge(inner);
    }
    note_operands(instruction, before);
    return before;
  }

  void note_operands(const Instruction& instruction, Live& live) const {
    for (const Operand& operand : instruction.operands) {
      if (!is_tracked(operand)) continue;
      operand.access == Access::bind ? void(live.erase(operand.buffer)) : void(live.insert(operand.buffer));
    }
  }

  // These step back over an instruction, and give the releases that follow it.
  Block step(Instruction& instruction, Live& live) const {
    const bool takes_counts = instruction.as<Pack>() != nullptr || instruction.as<Share>() != nullptr;
    Block after;
    for (Operand& operand : std::views::reverse(instruction.operands)) {
      if (!is_tracked(operand)) continue;
      const bool is_last = operand.access == Access::bind ? live.erase(operand.buffer) == 0
                                                          : live.insert(operand.buffer).second;
      if (is_last && takes_counts && operand.access == Access::in) {
        operand.access = Access::move;
      } else if (is_last) {
        after.push_back(release(operand.buffer));
      }
    }
    return after;
  }

  Block enter(Instruction& instruction, Live& live) const {
    const bool is_loop = instruction.as<Loop>() != nullptr;
    Live before = live_before(instruction, live);
    for (Block& block : instruction.blocks) {
      const Block first = releases(before, release_in(block, is_loop ? before : live));
      block.insert(block.begin(), first.begin(), first.end());
    }
    Block after = is_loop ? releases(before, live) : Block();
    live = std::move(before);
    return after;
  }

  const Program& program_;
};

}  // namespace

void release_after_last_use(Program& program) {
  invariant(Releaser(program).release_in(program.body, {}).empty(),
            "a buffer is used where it has no memory");
}

}  // namespace ingot::instr
