#include "instr/ir.hpp"

namespace ingot::instr {
namespace {

template <class Instructions, class Visit>
void walk(Instructions& block, Visit visit) {
  for (auto& instruction : block) {
    visit(instruction);
    for (auto& inner : instruction.blocks) walk(inner, visit);
  }
}

}  // namespace

Dim workers() { return Dim::symbol("#workers", Range{1, 1 << 16}); }

void for_each_instruction(Block& block, FunctionRef<void(Instruction&)> visit) { walk(block, visit); }
void for_each_instruction(const Block& block, FunctionRef<void(const Instruction&)> visit) {
  walk(block, visit);
}

}  // namespace ingot::instr
