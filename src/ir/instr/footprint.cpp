#include "ir/instr/footprint.hpp"

#include "ir/instr/abbreviations.hpp"
#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {

Footprint workspace_of(const Program& program, Fixing fix) {
  Abbreviations names;
  const Expansion expand(program.layout, [&](const Dim& dim) { return names.shorten(fix(dim)); });
  const Dim bytes = fix(expand(program.arena_bytes));
  return {bytes, std::move(names).definitions()};
}

Footprint peak_of(const Program& program, Scratch scratch, Fixing fix) {
  Lifetimes lifetimes(program);
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    const auto* launch = instruction.as<Launch>();
    if (scratch == Scratch::excluded && launch != nullptr && launch->scratch_bytes != 0)
      lifetimes[instruction.operands.back().buffer] = {};
  });
  Abbreviations names;
  std::map<Time, Dim> changes;
  for (const BufferId id : lifetimes.in_arena) {
    const Lifetime& lifetime = lifetimes[id];
    if (lifetime.accesses.empty()) continue;  // scratch memory that is excluded
    const Dim bytes = names.shorten(max(fix(program[id].type.bytes()), 0));
    changes[lifetime.begin()] += bytes;
    changes[lifetime.end + 1] += -bytes;
  }
  Dims totals;
  Dim live = 0;
  for (const auto& [time, change] : changes) {
    live += change;
    if (!surely_at_most(change, 0)) totals.insert(live);
  }
  const Dim bytes = names.greatest(totals);
  return {bytes, std::move(names).definitions()};
}

std::string to_string(const Footprint& footprint) {
  const auto equations = mapped(footprint.definitions, [](const Instruction& instruction) {
    const auto& [symbols, values] = *instruction.as<Define>();
    return fmt::format("{} = {}", symbols.front(), values.front());
  });
  return to_string(footprint.bytes) + (equations.empty() ? "" : " where ") + join(equations, "; ");
}

}  // namespace ingot::instr
