// A gather instruction loads one lane at a time. If all lanes lie between the first and the last, and those
// are at most four vectors apart, AVX-512 does better: it loads that range under a mask, and looks each lane
// up in registers. Which case holds is tested at run time. A resize, for example, nearly always takes the
// quick path. The other path uses plain loads, because the gather instruction is microcoded on AMD's
// processors, and on Intel's that mitigate Gather Data Sampling.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "backend/cpu/llvm/translation.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

constexpr unsigned table_lanes = 16;
constexpr unsigned table_words = 4 * table_lanes;
constexpr unsigned prefetched_words = 1024;

/// Returns word `positions[i]` after `start` for each lane. Only the words up to `last` are read.
llvm::Value* look_up(llvm::IRBuilderBase& ir, llvm::Value* start, llvm::Value* last, llvm::Value* positions,
                     llvm::Align alignment) {
  llvm::Type* const words = positions->getType();
  llvm::Value* const bits = ir.CreateLShr(ir.getInt64(-1), ir.CreateSub(ir.getInt64(table_words - 1), last));
  const auto vector_at = [&](unsigned first) {
    // Lanes this close are most likely part of a sweep. A lookup takes so many instructions that the
    // processor does not run far enough ahead to hide the latency of memory by itself.
    ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                       {ir.CreateConstGEP1_32(ir.getInt32Ty(), start, first + prefetched_words),
                        ir.getInt32(0), ir.getInt32(2), ir.getInt32(1)});
    llvm::Value* const own = ir.CreateTrunc(ir.CreateLShr(bits, first), ir.getInt16Ty());
    return ir.CreateMaskedLoad(words, ir.CreateConstGEP1_32(ir.getInt32Ty(), start, first), alignment,
                               ir.CreateBitCast(own, llvm::FixedVectorType::get(ir.getInt1Ty(), table_lanes)),
                               llvm::Constant::getNullValue(words));
  };
  const auto from_pair = [&](unsigned first) {
    return ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {},
                              {vector_at(first), positions, vector_at(first + table_lanes)});
  };
  llvm::Value* const is_low = ir.CreateICmpULT(positions, llvm::ConstantInt::get(words, table_words / 2));
  llvm::Value* const low = from_pair(0);
  return ir.CreateSelect(is_low, low, from_pair(table_words / 2));
}

llvm::Value* load_each_lane(llvm::IRBuilderBase& ir, llvm::Type* type, llvm::Value* pointers,
                            llvm::Align alignment) {
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < table_lanes; ++lane) {
    llvm::Value* const pointer = ir.CreateExtractElement(pointers, lane);
    result =
        ir.CreateInsertElement(result, ir.CreateAlignedLoad(type->getScalarType(), pointer, alignment), lane);
  }
  return result;
}

}  // namespace

llvm::Value* translate_gather(llvm::IRBuilderBase& ir, const Target& target, llvm::Type* type,
                              llvm::Value* pointers, llvm::Align alignment, llvm::Value* mask) {
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (!contains(target.features, "avx512f") || known == nullptr || !known->isAllOnesValue() ||
      type->getScalarSizeInBits() != 32 || type->getPrimitiveSizeInBits() != 32 * table_lanes)
    return ir.CreateMaskedGather(type, pointers, alignment, mask, llvm::Constant::getNullValue(type));

  llvm::Value* const start = ir.CreateExtractElement(pointers, std::uint64_t{0});
  llvm::Value* const addresses =
      ir.CreatePtrToInt(pointers, llvm::FixedVectorType::get(ir.getInt64Ty(), table_lanes));
  llvm::Value* const bytes =
      ir.CreateSub(addresses, ir.CreateVectorSplat(table_lanes, ir.CreatePtrToInt(start, ir.getInt64Ty())));
  llvm::Value* const positions = ir.CreateLShr(bytes, 2);
  llvm::Value* const last = ir.CreateExtractElement(positions, table_lanes - 1);
  // One comparison of all lanes makes one branch, which is predictable even if the positions are random.
  llvm::Value* const limit =
      ir.CreateBinaryIntrinsic(llvm::Intrinsic::umin, last, ir.getInt64(table_words - 1));
  llvm::Value* const is_near =
      ir.CreateAndReduce(ir.CreateICmpULE(positions, ir.CreateVectorSplat(table_lanes, limit)));

  const auto new_block = [&] {
    return llvm::BasicBlock::Create(ir.getContext(), "", ir.GetInsertBlock()->getParent());
  };
  llvm::BasicBlock* const near = new_block();
  llvm::BasicBlock* const far = new_block();
  llvm::BasicBlock* const after = new_block();
  ir.CreateCondBr(is_near, near, far);
  ir.SetInsertPoint(near);
  llvm::Value* const narrowed =
      ir.CreateTrunc(positions, llvm::FixedVectorType::get(ir.getInt32Ty(), table_lanes));
  llvm::Value* const looked_up = ir.CreateBitCast(look_up(ir, start, last, narrowed, alignment), type);
  ir.CreateBr(after);
  ir.SetInsertPoint(far);
  llvm::Value* const gathered = load_each_lane(ir, type, pointers, alignment);
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
  llvm::PHINode* const result = ir.CreatePHI(type, 2);
  result->addIncoming(looked_up, near);
  result->addIncoming(gathered, far);
  return result;
}

}  // namespace ingot::cpu
