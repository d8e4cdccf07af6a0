// Selects the target's intrinsic for Kernel IR's `dot`. Without one, the dot is expanded into multiplies and
// adds, so that any target's schedules can run on any processor.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>

#include "backend/cpu/llvm/translation.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

/// The operand order of an intrinsic. An intrinsic that takes no sums returns products, which a separate add
/// accumulates.
enum class OperandOrder : std::uint8_t {
  left_right,
  right_left,
  sums_left_right,
  sums_right_left,
  words_then_sum
};

struct DotInstruction {
  /// The type of the left operand.
  kernel::Type factors;
  /// The number of lanes in the result.
  int sums;
  /// 2 if the result is a 2x2 matrix, and otherwise 1.
  int rows;
  std::string_view feature;
  llvm::Intrinsic::ID intrinsic;
  OperandOrder order = OperandOrder::sums_left_right;
};

namespace id = llvm::Intrinsic;

/// Some AArch64 entries swap their operands, because only an instruction's last operand can be indexed by
/// lane.
constexpr auto dot_instructions = std::to_array<DotInstruction>({
    {{DType::u8, 64}, 16, 1, "avx512vnni", id::x86_avx512_vpdpbusd_512},
    {{DType::u8, 32}, 8, 1, "avxvnni", id::x86_avx512_vpdpbusd_256},
    {{DType::u8, 64}, 32, 1, "avx512bw", id::x86_avx512_pmaddubs_w_512, OperandOrder::left_right},
    {{DType::u8, 32}, 16, 1, "avx2", id::x86_avx2_pmadd_ub_sw, OperandOrder::left_right},
    {{DType::u8, 16}, 8, 1, "sse4.1", id::x86_ssse3_pmadd_ub_sw_128, OperandOrder::left_right},
    {{DType::i16, 32}, 16, 1, "avx512bw", id::x86_avx512_pmaddw_d_512, OperandOrder::left_right},
    {{DType::i16, 16}, 8, 1, "avx2", id::x86_avx2_pmadd_wd, OperandOrder::left_right},
    {{DType::i16, 8}, 4, 1, "sse4.1", id::x86_sse2_pmadd_wd, OperandOrder::left_right},
    {{DType::u16, 32}, 16, 1, "avx512bf16", id::x86_avx512bf16_dpbf16ps_512},
    {{DType::i16, 4}, 4, 1, "neon", id::aarch64_neon_smull, OperandOrder::right_left},
    {{DType::i8, 16}, 4, 1, "dotprod", id::aarch64_neon_sdot, OperandOrder::sums_right_left},
    {{DType::u8, 16}, 4, 1, "i8mm", id::aarch64_neon_usdot},
    {{DType::u8, 16}, 4, 2, "i8mm", id::aarch64_neon_usmmla},
    {{DType::u16, 8}, 4, 1, "bf16", id::aarch64_neon_bfdot, OperandOrder::sums_right_left},
    {{DType::u16, 8}, 4, 2, "bf16", id::aarch64_neon_bfmmla},
    {{DType::i16, 8}, 4, 1, "simd128", id::wasm_dot, OperandOrder::left_right},
    {{DType::i16, 2}, 1, 1, "dsp", id::arm_smlad, OperandOrder::words_then_sum},
    {{DType::u8, 4}, 1, 1, "dsp", id::arm_smlad, OperandOrder::words_then_sum},
    {{DType::i8, 4}, 1, 1, "dsp", id::arm_smlad, OperandOrder::words_then_sum},
});

/// Emits Cortex-M's smlad, which multiplies the 16-bit halves of two words. Bytes take two of them, for the
/// even bytes and the odd.
llvm::Value* emit_smlad(llvm::IRBuilderBase& ir, const DotInstruction& instruction, llvm::Value* left,
                        llvm::Value* right, llvm::Value* sum) {
  llvm::Type* const type = sum->getType();
  const DType dtype = instruction.factors.dtype;
  for (int parity = 0; parity < instruction.factors.lanes / 2; ++parity) {
    const auto halves = [&](llvm::Value* factors, id::ID extension) -> llvm::Value* {
      llvm::Value* const word = ir.CreateBitCast(factors, type);
      if (dtype == DType::i16) return word;
      llvm::Value* const rotated = ir.CreateIntrinsic(type, id::fshr, {word, word, ir.getInt32(8 * parity)});
      return ir.CreateIntrinsic(type, extension, {rotated});
    };
    sum = ir.CreateIntrinsic(type, instruction.intrinsic,
                             {halves(left, dtype == DType::u8 ? id::arm_uxtb16 : id::arm_sxtb16),
                              halves(right, id::arm_sxtb16), sum});
  }
  return sum;
}

llvm::Value* emit_intrinsic(llvm::IRBuilderBase& ir, const DotInstruction& instruction, llvm::Value* left,
                            llvm::Value* right, llvm::Value* sums) {
  llvm::Type* const type = sums->getType();
  if (type->isFPOrFPVectorTy()) {
    llvm::Type* const halves = left->getType()->getWithNewType(ir.getBFloatTy());
    left = ir.CreateBitCast(left, halves);
    right = ir.CreateBitCast(right, halves);
  }
  const OperandOrder order = instruction.order;
  if (order == OperandOrder::words_then_sum) return emit_smlad(ir, instruction, left, right, sums);
  if (order == OperandOrder::right_left || order == OperandOrder::sums_right_left) std::swap(left, right);
  if (order == OperandOrder::left_right || order == OperandOrder::right_left)
    return ir.CreateAdd(sums, ir.CreateIntrinsic(type, instruction.intrinsic, {left, right}));
  return ir.CreateIntrinsic(type, instruction.intrinsic, {sums, left, right});
}

/// Extracts `lanes` of an operand, and widens them to the type of the sums.
llvm::Value* widened_lanes(llvm::IRBuilderBase& ir, llvm::Value* factors, const std::vector<int>& lanes,
                           bool is_signed, llvm::Type* type) {
  // RISC-V takes a factor that all lanes share from a general register.
  if (llvm::Value* const shared = type->isVectorTy() ? llvm::getSplatValue(factors) : nullptr)
    return ir.CreateVectorSplat(lanes.size(),
                                widened_lanes(ir, shared, lanes, is_signed, type->getScalarType()));
  if (factors->getType()->isVectorTy())
    factors = type->isVectorTy() ? ir.CreateShuffleVector(factors, lanes)
                                 : ir.CreateExtractElement(factors, lanes[0]);
  llvm::Value* const wide =
      ir.CreateIntCast(factors, type->getWithNewType(ir.getIntNTy(type->getScalarSizeInBits())), is_signed);
  return type->isFPOrFPVectorTy() ? ir.CreateBitCast(ir.CreateShl(wide, 16), type) : wide;
}

}  // namespace

llvm::Value* translate_dot(llvm::IRBuilderBase& ir, const Target& target, const kernel::Instruction& dot,
                           kernel::Type factors, const std::vector<llvm::Value*>& operands) {
  const int count = dot.type.lanes;
  const int rows = std::max(static_cast<int>(dot.immediate), 1);
  llvm::Value* sums = operands[2];
  for (const DotInstruction& instruction : dot_instructions) {
    if (instruction.factors == factors && instruction.sums == count && instruction.rows == rows &&
        contains(target.features, instruction.feature))
      return emit_intrinsic(ir, instruction, operands[0], operands[1], sums);
  }

  const bool is_real = is_float(dot.type.dtype);
  const int depth = factors.lanes * rows / count;
  for (int i = 0; i < depth; ++i) {
    std::vector<int> lefts;
    std::vector<int> rights;
    for (int sum = 0; sum < count; ++sum) {
      lefts.push_back((sum / rows * depth) + i);
      rights.push_back(((rows == 1 ? sum : sum % rows) * depth) + i);
    }
    llvm::Value* const left =
        widened_lanes(ir, operands[0], lefts, is_signed_integer(factors.dtype), sums->getType());
    llvm::Value* const right = widened_lanes(ir, operands[1], rights, !is_real, sums->getType());
    sums = is_real ? ir.CreateFAdd(sums, ir.CreateFMul(left, right))
                   : ir.CreateAdd(sums, ir.CreateMul(left, right));
  }
  return sums;
}

}  // namespace ingot::cpu
