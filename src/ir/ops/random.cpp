#include "ir/ops/random.hpp"

#include "ir/kernel/builder.hpp"
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"

namespace ingot::ops {
namespace {

constexpr std::uint64_t golden_gamma = 0x9e3779b97f4a7c15;

/// The finalizer of SplitMix64.
Val mix_bits(Val x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

Types RandomKey::infer(Inference& operands) const {
  operands.expect_operands(0);
  return {{DType::u64, {}}};
}

Val RandomKey::element(kernel::Builder& code, const Index& /*index*/) const {
  return convert(code.value(symbol()), DType::u64);
}

Dim RandomKey::symbol() const { return Dim::symbol(repeatable ? "#repeatable_key" : "#key", Range{}); }

Types FoldIn::infer(Inference& operands) const {
  operands.expect_operands(2);
  operands.expect(operands[0].dtype == DType::u64 && operands[1].dtype == DType::u64, "takes u64s");
  return {{DType::u64, infer_broadcast(operands)}};
}

// The key is mixed first, so that keys which are close, such as the seeds 0 and 1, give unrelated streams.
Val FoldIn::scalar(const std::vector<Val>& operands) const {
  return mix_bits(mix_bits(operands[0] + golden_gamma) + operands[1] * golden_gamma);
}

Term fold_in(Term key, Term counter) { return key.builder().add(FoldIn(), {key, cast(counter, DType::u64)}); }

Term fold_in(Term key, const Dim& counter) {
  return fold_in(key, scalar_of(key.builder(), counter, DType::i64));
}

}  // namespace ingot::ops
