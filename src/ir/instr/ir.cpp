#include "ir/instr/ir.hpp"

#include "ir/ops/random.hpp"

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

std::vector<Dim> random_keys_of(const Program& program) {
  const std::vector<Dim> keys{ops::RandomKey(false).symbol(), ops::RandomKey(true).symbol()};
  bool is_random = false;
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    if (const auto* launch = instruction.as<Launch>())
      is_random = is_random || std::ranges::find_first_of(launch->symbols, keys) != launch->symbols.end();
  });
  return is_random ? keys : std::vector<Dim>();
}

void for_each_instruction(Block& block, FunctionRef<void(Instruction&)> visit) { walk(block, visit); }
void for_each_instruction(const Block& block, FunctionRef<void(const Instruction&)> visit) {
  walk(block, visit);
}

}  // namespace ingot::instr
