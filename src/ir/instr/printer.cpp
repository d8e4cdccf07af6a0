// Prints Instr IR as text, for `ingot show`: the buffer declarations, and then the instructions.
#include <array>

#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {
namespace {

std::string spell(const Operand& operand) {
  constexpr std::array accesses{"in", "out", "inout", "bind", "move"};
  return fmt::format("{} %{}{}", accesses[static_cast<std::size_t>(operand.access)], index_of(operand.buffer),
                     operand.offset == 0 ? "" : fmt::format(" + {}", operand.offset));
}

std::string naming(std::optional<std::size_t> function) {
  return function ? fmt::format(" function{}", *function) : "";
}

std::string spell(const Instruction& instruction) {
  const std::string operands =
      join(mapped(instruction.operands, [](const Operand& operand) { return spell(operand); }));
  return std::visit(
      Overloaded{
          [&](const Launch& launch) {
            const auto spell_variant = [&](const KernelVariant& variant) {
              return fmt::format("kernel{}({}) tasks {}{}{}", variant.kernel, operands, variant.tasks,
                                 variant.contraction.empty() ? "" : " or a library",
                                 variant.condition == 0 ? "" : fmt::format(" if {} >= 0", variant.condition));
            };
            return fmt::format("launch {}  // {}", join(mapped(launch.variants, spell_variant), " else "),
                               launch.description);
          },
          [&](const Copy& copy) { return fmt::format("copy {} bytes {}", operands, copy.bytes); },
          [&](const Check& check) {
            const auto& [kind, dim, message] = check.requirement;
            return fmt::format("check {} {} 0 {}", dim,
                               kind == graph::Requirement::Kind::zero ? "==" : ">=", quote(message));
          },
          [&](const Define& define) { return fmt::format("define {} = {}", define.symbols, define.values); },
          [&](const Read& read) { return fmt::format("read {} = {}", read.symbol, operands); },
          [&](const Allocate&) { return "allocate " + operands; },
          [&](const Release&) { return "release " + operands; },
          [&](const Grow& grow) { return fmt::format("grow {} to {} bytes", operands, grow.needed); },
          [&](const Mark& mark) { return fmt::format("mark {} {}", mark.number, mark.values); },
          [&](const Create& create) {
            return fmt::format("create {} constructor {}", operands, create.constructor);
          },
          [&](const Share& share) { return "share " + operands + naming(share.function); },
          [&](const Pack& pack) { return fmt::format("pack {} dims {}", operands, pack.dims); },
          [&](const Unpack& unpack) {
            return fmt::format("{} {} dims {}", unpack.empties ? "empty" : "unpack", operands, unpack.dims);
          },
          [&](const Switch&) { return "switch " + operands; },
          [&](const Call& call) { return (call.is_tail ? "tail call" : "call") + naming(call.function); },
          [&](const Function& function) { return "define" + naming(function.number); },
          [&](const Branch&) { return "if " + operands; },
          [&](const Loop& loop) {
            return fmt::format("for {} < {} while {}", loop.counter, loop.count, operands);
          }},
      instruction.action);
}

void print(std::string& text, const Block& block, const std::string& indent) {
  for (const Instruction& instruction : block) {
    text += indent + spell(instruction);
    for (const Block& inner : instruction.blocks) {
      text += &inner == instruction.blocks.data() ? " {\n" : " else {\n";
      print(text, inner, indent + "  ");
      text += indent + "}";
    }
    text += "\n";
  }
}

}  // namespace

std::string to_string(const Program& program) {
  constexpr std::array kinds{"input", "output", "weight", "arena", "heap", "counted", "exchange"};
  std::string text = fmt::format("declare {{  // {} bytes of weights, {} of arena\n", program.weight_bytes,
                                 program.arena_bytes);
  print(text, program.layout, "  ");
  const Lifetimes lifetimes(program);
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    if (lifetimes.buffers[i].accesses.empty() && buffer.kind != Buffer::Kind::input) continue;
    text += fmt::format("  %{}: {} = {}{}\n", i, buffer.type, kinds[static_cast<std::size_t>(buffer.kind)],
                        buffer.kind > Buffer::Kind::arena ? "" : fmt::format("[{}]", buffer.place));
  }
  text += "}\nprogram {\n";
  print(text, program.body, "  ");
  return text + "}\n";
}

}  // namespace ingot::instr
