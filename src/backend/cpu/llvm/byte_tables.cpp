// Selects the target's byte shuffle, such as x86's pshufb or Arm's tbl, for Kernel IR's `look_up`. Without
// one, each entry of the table takes a comparison and a select.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>

#include "backend/cpu/llvm/translation.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

struct ByteShuffle {
  unsigned lanes;
  std::string_view feature;
  llvm::Intrinsic::ID intrinsic;
};

constexpr auto byte_shuffles = std::to_array<ByteShuffle>({
    {64, "avx512bw", llvm::Intrinsic::x86_avx512_pshuf_b_512},
    {32, "avx2", llvm::Intrinsic::x86_avx2_pshuf_b},
    {16, "sse4.1", llvm::Intrinsic::x86_ssse3_pshuf_b_128},
    {16, "neon", llvm::Intrinsic::aarch64_neon_tbl1},
    {16, "simd128", llvm::Intrinsic::wasm_swizzle},
});

}  // namespace

llvm::Value* translate_look_up(llvm::IRBuilderBase& ir, const Target& target, llvm::Value* positions,
                               const std::vector<int>& table) {
  llvm::Type* const type = positions->getType();
  const unsigned lanes = type->getPrimitiveSizeInBits() / 8;
  for (const ByteShuffle& shuffle : byte_shuffles) {
    if (shuffle.lanes != lanes || !contains(target.features, shuffle.feature)) continue;
    // x86 shuffles within each 16 bytes, so each needs a copy of the table.
    std::vector<std::uint8_t> entries(lanes);
    for (unsigned i = 0; i < lanes; ++i) entries[i] = table[i % table.size()];
    return ir.CreateIntrinsic(type, shuffle.intrinsic,
                              {llvm::ConstantDataVector::get(ir.getContext(), entries), positions});
  }

  const auto byte = [&](std::size_t value) { return llvm::ConstantInt::get(type, value % 256); };
  llvm::Value* result = byte(table.front());
  for (std::size_t i = 1; i < table.size(); ++i)
    result = ir.CreateSelect(ir.CreateICmpEQ(positions, byte(i)), byte(table[i]), result);
  return result;
}

}  // namespace ingot::cpu
