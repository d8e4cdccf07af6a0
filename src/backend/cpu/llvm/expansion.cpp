// Legalization for the Cortex-M4, which cannot round a float to an integer, divide or convert 64-bit
// integers, or compute in f64. Each such instruction becomes simpler ones, which are expanded in turn, or a
// call of a soft-float routine (soft_arithmetic.hpp):
//
//   urem i64 a, b   =>   a - udiv(a, b) * b   =>   a - ingot.u64_divide(a, b) * b
//
// This runs after LLVM's passes, which have folded constants and narrowed the divisions that they could.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <cmath>

#include "backend/cpu/llvm/soft_arithmetic.hpp"
#include "backend/cpu/llvm/translation.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

using llvm::Value;

class Expander {
 public:
  Expander(llvm::Instruction& instruction, const Target& target)
      : instruction_(instruction), target_(target), ir_(&instruction), type_(instruction.getType()) {}

  /// Returns the instruction's replacement, or null if the processor supports the instruction.
  Value* expand() {
    if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction_))
      return expand_intrinsic(call->getIntrinsicID());
    if (instruction_.isIntDivRem()) return type_->isIntegerTy(64) ? expand_division() : nullptr;
    if (instruction_.isCast()) return expand_cast(operand(0));
    return instruction_.getNumOperands() == 2 && operand(0)->getType()->isDoubleTy()
               ? expand_f64(operand(0), operand(1))
               : nullptr;
  }

 private:
  using enum SoftOperation;
  using Code = llvm::Instruction;

  Value* operand(unsigned number) const { return instruction_.getOperand(number); }

  Value* expand_intrinsic(llvm::Intrinsic::ID intrinsic) {
    if (intrinsic == llvm::Intrinsic::roundeven) return round(operand(0));
    if (intrinsic == llvm::Intrinsic::floor) {
      Value* const nearest = round(operand(0));
      return ir_.CreateSelect(ir_.CreateFCmpOGT(nearest, operand(0)),
                              ir_.CreateFSub(nearest, llvm::ConstantFP::get(type_, 1)), nearest);
    }
    if (!type_->isDoubleTy()) return nullptr;
    if (intrinsic == llvm::Intrinsic::fmuladd)
      return ir_.CreateFAdd(ir_.CreateFMul(operand(0), operand(1)), operand(2));
    return intrinsic == llvm::Intrinsic::sqrt ? call(f64_square_root, type_, {operand(0)}) : nullptr;
  }

  /// Rounds to nearest even. Floats of at least `whole` have no fraction bits, so adding it rounds.
  Value* round(Value* x) {
    Value* const whole = llvm::ConstantFP::get(type_, std::ldexp(1.0, type_->getFPMantissaWidth() - 1));
    Value* const size = ir_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    Value* const rounded = ir_.CreateCopySign(ir_.CreateFSub(ir_.CreateFAdd(size, whole), whole), x);
    return ir_.CreateSelect(ir_.CreateFCmpOLT(size, whole), rounded, x);
  }

  Value* expand_division() {
    Value* const left = operand(0);
    Value* const right = operand(1);
    const auto* divisor = llvm::dyn_cast<llvm::ConstantInt>(right);
    if (divisor != nullptr && divisor->getValue().isPowerOf2()) return nullptr;  // LLVM shifts
    switch (instruction_.getOpcode()) {
      case Code::UDiv: return call(u64_divide, type_, {left, right});
      case Code::SDiv:
        return negated_if(ir_.CreateIsNeg(ir_.CreateXor(left, right)),
                          ir_.CreateUDiv(magnitude(left), magnitude(right)));
      case Code::URem: return ir_.CreateSub(left, ir_.CreateMul(ir_.CreateUDiv(left, right), right));
      default: return ir_.CreateSub(left, ir_.CreateMul(ir_.CreateSDiv(left, right), right));
    }
  }

  Value* expand_f64(Value* left, Value* right) {
    switch (instruction_.getOpcode()) {
      case Code::FAdd: return call(f64_add, type_, {left, right});
      case Code::FSub: return call(f64_add, type_, {left, ir_.CreateFNeg(right)});
      case Code::FMul: return call(f64_multiply, type_, {left, right});
      case Code::FDiv: return call(f64_divide, type_, {left, right});
      case Code::FCmp:
        return ir_.CreateIsNotNull(ir_.CreateAnd(call(f64_compare, ir_.getInt32Ty(), {left, right}),
                                                 llvm::cast<llvm::FCmpInst>(instruction_).getPredicate()));
      default: return nullptr;
    }
  }

  Value* expand_cast(Value* x) {
    if (x->getType()->getPrimitiveSizeInBits() != 64 && type_->getPrimitiveSizeInBits() != 64) return nullptr;
    const SoftOperation from_integer = type_->isDoubleTy() ? f64_from_u64 : f32_from_u64;
    switch (instruction_.getOpcode()) {
      case Code::FPExt: return call(f64_from_f32, type_, {x});
      case Code::FPTrunc: return call(f32_from_f64, type_, {x});
      case Code::UIToFP: return call(from_integer, type_, {x});
      case Code::SIToFP: return negated_if(ir_.CreateIsNeg(x), call(from_integer, type_, {magnitude(x)}));
      case Code::FPToUI:
      case Code::FPToSI: {
        Value* const wide = ir_.CreateFPExt(x, ir_.getDoubleTy());
        return negated_if(ir_.CreateIsNeg(ir_.CreateBitCast(wide, ir_.getInt64Ty())),
                          call(u64_from_f64, type_, {wide}));
      }
      default: return nullptr;
    }
  }

  Value* negated_if(Value* condition, Value* x) {
    return ir_.CreateSelect(condition, x->getType()->isIntegerTy() ? ir_.CreateNeg(x) : ir_.CreateFNeg(x), x);
  }

  Value* magnitude(Value* integer) { return negated_if(ir_.CreateIsNeg(integer), integer); }

  /// Returns a soft routine, and adds it to the module if needed. The linker merges the objects' copies.
  llvm::Function* routine(SoftOperation operation) {
    llvm::Module& module = *instruction_.getModule();
    if (llvm::Function* const known = module.getFunction(name_of(operation))) return known;
    llvm::Function& function = translate(routine_for(operation), target_, module);
    function.setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
    function.setComdat(module.getOrInsertComdat(function.getName()));
    return &function;
  }

  Value* call(SoftOperation operation, llvm::Type* result, const std::vector<Value*>& arguments) {
    const auto bits_of = [&](llvm::Type* type) { return ir_.getIntNTy(type->getPrimitiveSizeInBits()); };
    const auto words = mapped(arguments, [&](Value* x) {
      return ir_.CreateZExt(ir_.CreateBitCast(x, bits_of(x->getType())), ir_.getInt64Ty());
    });
    return ir_.CreateBitCast(ir_.CreateTrunc(ir_.CreateCall(routine(operation), words), bits_of(result)),
                             result);
  }

  llvm::Instruction& instruction_;
  const Target& target_;
  llvm::IRBuilder<> ir_;
  llvm::Type* type_;
};

}  // namespace

std::vector<llvm::Function*> expand_library_calls(llvm::Function& function, const Target& target) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      Value* const replacement = Expander(instruction, target).expand();
      if (replacement == nullptr) continue;
      instruction.replaceAllUsesWith(replacement);
      instruction.eraseFromParent();
      has_changed = true;
    }
  }
  std::vector<llvm::Function*> added;
  for (llvm::Function& other : *function.getParent()) {
    if (other.hasComdat()) added.push_back(&other);
  }
  return added;
}

}  // namespace ingot::cpu
