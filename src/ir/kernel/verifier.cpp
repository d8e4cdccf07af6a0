// The verifier of Kernel IR, which checks each instruction's arity, operand types and operand scopes.
#include <algorithm>

#include "ir/kernel/ir.hpp"
#include "support/containers.hpp"

namespace ingot::kernel {
namespace {

bool is_memory_access(const std::vector<Type>& operands, Type value) {
  return operands[0].is_pointer && stored_dtype(operands[0].dtype) == value.dtype &&
         (operands[0].lanes == 1 || operands[0].lanes == value.lanes) && operands[1] == Type{} &&
         operands[2].dtype == DType::boolean && (operands[2].lanes == 1 || operands[2].lanes == value.lanes);
}

bool types_agree(const Instruction& instruction, const std::vector<Type>& operands) {
  const Type result = instruction.type;
  const Type booleans{DType::boolean, result.lanes};
  const bool uniform = std::ranges::all_of(operands, [&](Type type) { return type == result; });
  using enum Opcode;
  switch (instruction.opcode) {
    case add:
    case subtract:
    case multiply:
    case divide: return uniform && result.dtype != DType::boolean && !result.is_pointer;
    case multiply_add:
    case square_root:
    case floor:
    case round: return uniform && is_float(result.dtype);
    case remainder:
    case shift_left:
    case shift_right: return uniform && is_integer(result.dtype);
    case bit_and:
    case bit_or:
    case bit_xor: return uniform && !is_float(result.dtype);
    case equal:
    case less:
    case less_equal:
      return operands[0] == operands[1] && operands[0].lanes == result.lanes && result == booleans;
    case select: return operands[0] == booleans && operands[1] == result && operands[2] == result;
    case dot:
      return operands[2] == result && operands[0].lanes == operands[1].lanes &&
             operands[0].lanes % result.lanes == 0 &&
             operands[0].lanes * size_of(operands[0].dtype) <= result.lanes * size_of(result.dtype);
    case splat:
      return operands[0] == Type{result.dtype, operands[0].lanes, result.is_pointer} &&
             result.lanes % operands[0].lanes == 0;
    case take_lanes: return instruction.immediate + result.lanes <= operands[0].lanes;
    case permute:
      return operands[0] == operands[1] && operands[0].dtype == result.dtype && operands[0].lanes > 1 &&
             result.lanes > 1 && std::ssize(instruction.picks) == result.lanes &&
             std::ranges::min(instruction.picks) >= -1 &&
             std::ranges::max(instruction.picks) < 2 * operands[0].lanes;
    case convert: return operands[0].lanes == result.lanes;
    case look_up: return uniform && size_of(result.dtype) == 1 && instruction.picks.size() == 16;
    case bitcast:
      return operands[0].lanes * size_of(operands[0].dtype) == result.lanes * size_of(result.dtype);
    case from_half: return operands[0] == Type{DType::u16, result.lanes} && result.dtype == DType::f32;
    case to_half: return operands[0] == Type{DType::f32, result.lanes} && result.dtype == DType::u16;
    case advance:
      return result.is_pointer && operands[0] == result && operands[1] == Type{DType::i64, result.lanes};
    case load: return is_memory_access(operands, result);
    case store: return is_memory_access(operands, operands[3]);
    case write: return operands[0] == operands[1];
    case async_copy: return operands[0].is_pointer && operands[0] == operands[1];
    case ldmatrix: return operands[0].is_pointer && result == Type{DType::u32, 4};
    case mma:
      return operands == joined(std::vector(6, Type{DType::u32}), std::vector(2, Type{DType::f32, 2}));
    case shuffle:
    case read:
    case loop:
    case parallel: return uniform;
    case repeat:
    case branch: return operands[0] == Type{DType::boolean};
    case report:
    case leave:
      return operands == std::vector{Type{DType::i32}} || operands == std::vector{Type{DType::i64}} ||
             operands == std::vector<Type>{{DType::i32}, {DType::i64}, {DType::i64}};
    default: return true;
  }
}

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), visible_(function.instructions.size()) {}

  void verify() {
    set_visible(function_.parameters, true);
    enter(function_.body);
  }

 private:
  void set_visible(const Block& block, bool visible) {
    for (const Id id : block) visible_[static_cast<std::size_t>(id)] = visible;
  }

  void check(const Instruction& instruction) const {
    const OpcodeTraits& opcode = traits(instruction.opcode);
    const auto expect = [&](bool holds, std::string_view problem) {
      if (!holds) broken(fmt::format("in Kernel IR, `{}` has {}", opcode.name, problem));
    };
    expect(opcode.operands < 0 || std::ssize(instruction.operands) == opcode.operands, "the wrong arity");
    expect(std::ssize(instruction.blocks) == opcode.blocks, "the wrong number of blocks");
    for (const Id operand : instruction.operands) {
      expect(visible_[static_cast<std::size_t>(operand)], "an operand that is out of scope");
    }
    const auto types = mapped(instruction.operands, [&](Id id) { return function_[id].type; });
    expect(types_agree(instruction, types), "types that disagree");
  }

  /// Verifies a block, and leaves its values in scope for the caller to remove.
  void enter(const Block& block) {
    for (const Id id : block) {
      const Instruction& instruction = function_[id];
      const bool is_repeat = instruction.opcode == Opcode::repeat;
      if (!is_repeat) check(instruction);
      set_visible({id}, true);
      for (const Block& inner : instruction.blocks) {
        enter(inner);
        if (is_repeat && &inner == &instruction.blocks.front()) check(instruction);
        set_visible(inner, false);
      }
      if (!instruction.blocks.empty()) set_visible({id}, false);
    }
  }

  const Function& function_;
  std::vector<bool> visible_;
};

}  // namespace

void verify(const Function& function) { Verifier(function).verify(); }

}  // namespace ingot::kernel
