// For a target whose dot takes only signed bytes. Flipping the top bit of unsigned codes moves their zero
// point by 128, and the weights' sums make up for that:
//
//   Σ x w  =  Σ (x - 128) w  +  128 Σ w
//
// This comes after the rescales are merged, and is exact, so every target rounds the very same floats.
#include "backend/cpu/passes/packing.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using passes::precomputed;
using passes::with_operands;

constexpr std::int64_t top_bit = 0x80;

Term with_top_bit_flipped(Term bytes) { return bit_xor(bytes, scalar_like(bytes, top_bit)); }

bool is_flipped(Term y) { return bit_xor.made(y) && splat_value(y.operand(1)) == top_bit; }
Term as_signed(Term codes) { return precomputed(bitcast(with_top_bit_flipped(codes), DType::i8)); }

Term multiply_signed(Term y) {
  if (!is_dense_product(y) || !y.made_by<Contraction>()->widens || y.operand(0).dtype() != DType::u8 ||
      y.operand(1).dtype() != DType::i8)
    return {};
  const Term weights = y.operand(1);
  Term sums;
  if (const auto* original = y.made_by<Conv>()) {
    Conv convolution = *original;
    const Term padded = convolution.window.pad_ahead(y.operand(0), scalar_like(y.operand(0), 0));
    sums = y.builder().add(convolution, {as_signed(padded), weights});
  } else {
    sums = with_operands(y, {as_signed(y.operand(0)), weights});
  }
  const Integers depth_axes =
      count_from(y.made_by<Conv>() != nullptr ? 0 : weights.rank() - 2, weights.rank() - 1);
  const Term totals = precomputed(reduce(summing, cast(weights, DType::i32), depth_axes));
  return sums + precomputed(totals * scalar_like(totals, top_bit));
}

/// Flips codes before they are moved, so that the kernel which makes them can do it.
Term flip_earlier(Term y) {
  if (y.made_by<Bitcast>() == nullptr || y.dtype() != DType::i8 || !is_flipped(y.operand(0))) return {};
  const Term moved = y.operand(0).operand(0);
  if (moved.made_by<Pad>() == nullptr && moved.made_by<Rearrangement>() == nullptr) return {};
  return moved.type() == y.operand(0).type() ? with_operands(moved, mapped(moved.operands(), as_signed))
                                             : Term();
}

/// A residual sum flips the codes back, so that they are stored only once.
Term read_signed(Term y) {
  if (y.made_by<Cast>() == nullptr || y.operand(0).dtype() != DType::u8) return {};
  const Term codes = y.operand(0);
  const auto flips = [&](const graph::Use& use) {
    return use.node->as<Elementwise>() != nullptr && is_flipped(y.builder().term(use.node->result()));
  };
  if (std::ranges::none_of(codes.value()->uses(), flips)) return {};
  return with_operands(y, {with_top_bit_flipped(bitcast(as_signed(codes), DType::u8))});
}

}  // namespace

void sign_codes(graph::Function& function, const Target& target) {
  if (has_dot(target, DType::u8, DType::i8) || !has_dot(target, DType::i8, DType::i8)) return;
  passes::rewrite(function, {&multiply_signed, &flip_earlier});
  passes::rewrite(function, {&read_signed});
}

}  // namespace ingot::cpu
