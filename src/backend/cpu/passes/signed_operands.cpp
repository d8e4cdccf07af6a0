// Converts u8 × i8 products to i8 × i8, for a target whose dot takes only signed bytes (Arm's sdot). Flipping
// the top bit of a u8 shifts its zero point by 128, and a constant row of weight sums compensates:
//
//   Σ x w  =  Σ (x - 128) w  +  128 Σ w
//
// The pass runs after the rescales are merged, and is exact, so every target rounds the same floats.
#include "backend/cpu/passes/packing.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using namespace passes::wildcards;
using passes::exact, passes::operation, passes::precomputed, passes::with_operands;

constexpr std::int64_t top_bit = 0x80;

Term with_top_bit_flipped(Term bytes) { return bit_xor(bytes, scalar_like(bytes, top_bit)); }

bool is_flipped(Term y) { return bit_xor.made(y) && splat_value(y.operand(1)) == top_bit; }
Term as_signed(Term quantized) { return precomputed(bitcast(with_top_bit_flipped(quantized), DType::i8)); }

Term multiply_signed(Term y) {
  if (!is_dense_product(y) || !y.made_by<Contraction>()->widens || y.operand(0).dtype() != DType::u8 ||
      y.operand(1).dtype() != DType::i8)
    return {};
  const Term weights = y.operand(1);
  Term sums;
  if (const auto* original = y.made_by<Conv>()) {
    Conv convolution = *original;
    const Term padded = convolution.window.with_explicit_padding(y.operand(0), scalar_like(y.operand(0), 0));
    sums = y.builder().add(convolution, {as_signed(padded), weights});
  } else {
    sums = with_operands(y, {as_signed(y.operand(0)), weights});
  }
  const Integers depth_axes =
      count_from(y.made_by<Conv>() != nullptr ? 0 : weights.rank() - 2, weights.rank() - 1);
  const Term totals = precomputed(reduce(summing, cast(weights, DType::i32), depth_axes));
  return sums + precomputed(totals * scalar_like(totals, top_bit));
}

/// Hoists a flip above a pad or a rearrangement, so that it fuses into the kernel that produces the values.
Term flip_earlier(const passes::Match& found) {
  const Term y = found.root();
  if (y.dtype() != DType::i8) return {};
  const Term moved = found[x];
  if (moved.made_by<Pad>() == nullptr && moved.made_by<Rearrangement>() == nullptr) return {};
  return moved.type() == y.operand(0).type() ? with_operands(moved, mapped(moved.operands(), as_signed))
                                             : Term();
}

/// Makes a cast, as in a residual sum, read the signed values and flip them back, so that only one copy is
/// stored.
Term read_signed(Term y) {
  if (y.operand(0).dtype() != DType::u8) return {};
  const Term quantized = y.operand(0);
  const auto flips = [&](const graph::Use& use) {
    return use.node->as<Elementwise>() != nullptr && is_flipped(y.builder().term(use.node->result()));
  };
  if (std::ranges::none_of(quantized.value()->uses(), flips)) return {};
  return with_operands(y, {with_top_bit_flipped(bitcast(as_signed(quantized), DType::u8))});
}

}  // namespace

void make_operands_signed(graph::Function& function, const Target& target) {
  if (has_dot(target, DType::u8, DType::i8) || !has_dot(target, DType::i8, DType::i8)) return;
  passes::rewrite(function,
                  {{"multiply-signed", contraction, multiply_signed, exact},
                   {"flip-earlier", operation<Bitcast>({bit_xor(x, top_bit)}), flip_earlier, exact}});
  passes::rewrite(function, {{"read-signed", operation<Cast>({x}), read_signed, exact}});
}

}  // namespace ingot::cpu
