// Prints Kernel IR as text. Constants are printed inline, and other values are numbered in order of
// appearance.
#include <bit>
#include <cctype>

#include "ir/kernel/ir.hpp"
#include "support/containers.hpp"

namespace ingot::kernel {
namespace {

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function), names_(function.instructions.size()) {}

  std::string print() {
    text_ = "(" + join(mapped(function_.parameters, [&](Id id) { return declare(id); })) + ")";
    text_ += function_.threads > 1 ? fmt::format(" in thread blocks of {} {{\n", function_.threads) : " {\n";
    print(function_.body, 1);
    for (std::size_t i = 0; i < function_.failures.size(); ++i) {
      text_ += fmt::format("  // status {}: {}\n", i + 1, quote(function_.failures[i]));
    }
    return text_ + "}\n";
  }

 private:
  std::string& name(Id id) { return names_[static_cast<std::size_t>(id)]; }

  std::string declare(Id id) {
    name(id) = fmt::format("%{}", next_number_++);
    return fmt::format("{}: {}", name(id), function_[id].type);
  }

  static std::string literal(const Instruction& constant) {
    const DType dtype = constant.type.dtype;
    if (dtype == DType::boolean) return constant.immediate != 0 ? "true" : "false";
    if (dtype == DType::f32)
      return fmt::format("{}f", static_cast<float>(std::bit_cast<double>(constant.immediate)));
    if (dtype == DType::f64) return fmt::format("{}d", std::bit_cast<double>(constant.immediate));
    return std::to_string(constant.immediate) + (dtype == DType::i64 ? "" : to_string(dtype));
  }

  std::string expression(const Instruction& instruction) {
    std::vector<std::string> operands = mapped(instruction.operands, [&](Id id) { return name(id); });
    const std::string_view opcode = traits(instruction.opcode).name;
    if (std::isalpha(opcode.front()) == 0) return fmt::format("{} {} {}", operands[0], opcode, operands[1]);
    if (instruction.immediate != 0) operands.push_back(std::to_string(instruction.immediate));
    if (!instruction.text.empty()) operands.push_back(quote(instruction.text));
    for (const int pick : instruction.picks) operands.push_back(std::to_string(pick));
    return fmt::format("{}({})", opcode, join(operands));
  }

  void print(const Block& block, int depth) {
    for (const Id id : block) print(id, depth);
  }

  void print(Id id, int depth) {
    const Instruction& instruction = function_[id];
    const auto line = [&](const std::string& text) { text_ += std::string(2 * depth, ' ') + text + "\n"; };
    if (instruction.opcode == Opcode::constant) {
      name(id) = literal(instruction);
    } else if (instruction.opcode == Opcode::repeat) {
      line("repeat {");
      print(instruction.blocks[0], depth + 1);
      line(fmt::format("}} while {} {{", name(instruction.operands[0])));
      print(instruction.blocks[1], depth + 1);
      line("}");
    } else {
      const std::string head = traits(instruction.opcode).has_result ? declare(id) + " = " : "";
      line(head + expression(instruction) + (instruction.blocks.empty() ? "" : " {"));
      for (const Block& block : instruction.blocks) {
        if (&block != &instruction.blocks.front() && !block.empty()) line("} else {");
        print(block, depth + 1);
      }
      if (!instruction.blocks.empty()) line("}");
    }
  }

  const Function& function_;
  std::vector<std::string> names_;
  int next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Type& type) {
  return to_string(type.dtype) + (type.is_pointer ? "*" : "") +
         (type.lanes == 1 ? "" : fmt::format("x{}", type.lanes));
}

std::string to_string(const Function& function) { return Printer(function).print(); }

}  // namespace ingot::kernel
