// The operators of linear (affine) quantization: `real = (quantized - zero_point) * scale`.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Selects per-tensor, per-axis or blockwise quantization. A scalar scale and zero point apply to the whole
/// tensor. Otherwise they are vectors along `axis` or, if `block_size` is not 0, have the tensor's shape
/// except for one element per block along `axis`.
struct Granularity {
  std::int64_t axis = 0;
  std::int64_t block_size = 0;

  std::vector<Attribute> attributes() { return {{"axis", &axis}, {"block_size", &block_size}}; }
  /// Reshapes a scale or zero point to broadcast over `x`. Returns a null term if there are several blocks.
  Term spread(Term parameter, Term x) const;
};

/// The rounding mode. "even", "away" (from zero) and "up" round to the nearest integer, and say where ties
/// go. "down" is the floor.
struct Rounding {
  std::string name = "even";

  Attribute attribute() { return {"rounding", &name, name == "even"}; }
  bool is_known() const;
};

/// Takes (x, scale, zero_point), and returns quantized values of the zero point's dtype. The division is done
/// in the dtype of `x`.
struct Quantize final : Define<Quantize, Composite> {
  static constexpr auto mnemonic = "quantize";
  Granularity granularity;
  /// Whether a float result saturates at the ends of its range. An integer result always does.
  bool saturates;
  Rounding rounding;

  explicit Quantize(Granularity granularity = {}, bool saturates = true, Rounding rounding = {})
      : granularity(granularity), saturates(saturates), rounding(std::move(rounding)) {}
  std::vector<Attribute> attributes() override {
    return joined(granularity.attributes(), {{"saturates", &saturates}, rounding.attribute()});
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// Takes (quantized, scale, zero_point), and returns numbers of the scale's dtype, which is a float or i32.
struct Dequantize final : Define<Dequantize, Composite> {
  static constexpr auto mnemonic = "dequantize";
  Granularity granularity;
  /// The accumulator dtype for a contraction that has this tensor as its second operand: i16, i32, i64 or
  /// f32. The contraction sums in f32 if the integer could overflow.
  DType accumulator;

  explicit Dequantize(Granularity granularity = {}, DType accumulator = DType::i32)
      : granularity(granularity), accumulator(accumulator) {}
  std::vector<Attribute> attributes() override {
    return joined(granularity.attributes(), {{"accumulator", &accumulator, accumulator == DType::i32}});
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// Takes (x, multiplier, zero_point), which broadcast, and returns `round(x * multiplier) + zero_point`
/// clamped to [low, high]. The result has the zero point's dtype, an integer of up to 16 bits. `x` and the
/// multiplier are f32. Each step is rounded separately, so every target computes the same integers. NaN
/// becomes `low`.
struct Requantize final : Define<Requantize, Elementwise> {
  static constexpr auto mnemonic = "requantize";
  DType to;
  std::int64_t low;
  std::int64_t high;
  Rounding rounding;

  /// Sets `low` and `high` to the whole range of `to`.
  explicit Requantize(DType to = DType::u8, Rounding rounding = {});
  std::vector<Attribute> attributes() override {
    return {{"to", &to}, {"low", &low}, {"high", &high}, rounding.attribute()};
  }
  Types infer(Inference& operands) const override;
  Val scalar(const std::vector<Val>& operands) const override;
};

Term quantize(Term x, Term scale, Term zero_point, Granularity granularity = {}, bool saturates = true,
              Rounding rounding = {});
Term dequantize(Term x, Term scale, Term zero_point, Granularity granularity = {},
                DType accumulator = DType::i32);

}  // namespace ingot::ops
