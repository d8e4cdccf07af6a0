// The `release` pass: precise reference counting from a backward liveness analysis, as in Perceus.
//
// Each heap or counted buffer is released exactly once on every path, right after its last use. A nested
// block starts by releasing the buffers that only other paths need. If the last use would take a new
// reference (a `Pack` or a `Share`), it becomes a move instead. If %a and %b are not used again:
//
//   launch exp(in %a, out %b)    =>   launch exp(in %a, out %b)
//   pack out %r, in %b                release out %a
//                                     pack out %r, move %b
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

  /// Inserts releases into `block`. Takes the buffers that are live after it, and returns those live before
  /// it.
  Live release_in(Block& block, Live live) const {
    Block reversed;
    for (Instruction& instruction : std::views::reverse(block)) {
      Block after =
          instruction.blocks.empty() ? process_simple(instruction, live) : process_nested(instruction, live);
      std::ranges::move(after, std::back_inserter(reversed));
      reversed.push_back(std::move(instruction));
    }
    std::ranges::reverse(reversed);
    block = std::move(reversed);
    return live;
  }

 private:
  bool is_tracked(const Operand& operand) const { return program_[operand.buffer].owns_memory(); }

  /// The transfer function: turns the buffers that are live after an instruction into those live before it.
  void update_liveness(const Instruction& instruction, Live& live) const {
    Live into_blocks;
    for (const Block& block : instruction.blocks) {
      Live inner = live;
      for (const Instruction& each : std::views::reverse(block)) update_liveness(each, inner);
      into_blocks.merge(inner);
    }
    // Every path through a branch enters one of its blocks, but a loop may run zero times.
    if (!instruction.blocks.empty() && instruction.as<Loop>() == nullptr) live.clear();
    live.merge(into_blocks);
    for (const Operand& operand : instruction.operands) {
      if (!is_tracked(operand)) continue;
      operand.access == Access::bind ? void(live.erase(operand.buffer)) : void(live.insert(operand.buffer));
    }
  }

  // `process_simple` (for a simple instruction) and `process_nested` (for one with nested blocks) update
  // `live` to the state before the instruction, and return the releases that must follow it.
  Block process_simple(Instruction& instruction, Live& live) const {
    const bool takes_references = instruction.as<Pack>() != nullptr || instruction.as<Share>() != nullptr;
    Block after;
    for (Operand& operand : std::views::reverse(instruction.operands)) {
      if (!is_tracked(operand)) continue;
      const bool is_last = operand.access == Access::bind ? live.erase(operand.buffer) == 0
                                                          : live.insert(operand.buffer).second;
      if (is_last && takes_references && operand.access == Access::in) {
        operand.access = Access::move;
      } else if (is_last) {
        after.push_back(release(operand.buffer));
      }
    }
    return after;
  }

  Block process_nested(Instruction& instruction, Live& live) const {
    const bool is_loop = instruction.as<Loop>() != nullptr;
    Live before = live;
    update_liveness(instruction, before);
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
