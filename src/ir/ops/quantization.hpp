// Linear quantization: a real is `(code - zero_point) * scale`.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Which scale and zero point an element has. Scalars serve the whole tensor. Otherwise they are vectors
/// along `axis` or, given a `block_size`, have the tensor's shape but for one element to each block along
/// `axis`.
struct Granularity {
  std::int64_t axis = 0;
  std::int64_t block_size = 0;

  std::vector<Attribute> attributes() { return {{"axis", &axis}, {"block_size", &block_size}}; }
  /// A scale or zero point, shaped to broadcast over `x`. No term if there are several blocks.
  Term spread(Term parameter, Term x) const;
};

/// How a real becomes an integer: the nearest, with ties to "even", "away" from zero or "up"; or the one
/// below
/// ("down").
struct Rounding {
  std::string name = "even";

  Attribute attribute() { return {"rounding", &name, name == "even"}; }
  bool is_known() const;
};

/// Takes (x, scale, zero_point), and gives codes of the zero point's dtype. It divides in the dtype of `x`.
struct Quantize final : Define<Quantize, Composite> {
  static constexpr auto mnemonic = "quantize";
  Granularity granularity;
  /// Whether floats stop at the ends of their range, as integers always do.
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

/// Takes (codes, scale, zero_point), and gives numbers of the scale's dtype, which is a float or i32.
struct Dequantize final : Define<Dequantize, Composite> {
  static constexpr auto mnemonic = "dequantize";
  Granularity granularity;
  /// In what a product with these codes as its second operand should sum: i16, i32, i64 or f32. It sums in
  /// f32 if the integer could overflow.
  DType accumulator;

  explicit Dequantize(Granularity granularity = {}, DType accumulator = DType::i32)
      : granularity(granularity), accumulator(accumulator) {}
  std::vector<Attribute> attributes() override {
    return joined(granularity.attributes(), {{"accumulator", &accumulator, accumulator == DType::i32}});
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// Takes (x, multiplier, zero_point), which broadcast, and gives `round(x * multiplier) + zero_point` within
/// [low, high], in the zero point's dtype: an integer of up to 16 bits. `x` and the multiplier are f32. Each
/// step is rounded by itself, so every target gives the same codes. NaN gives `low`.
struct Requantize final : Define<Requantize, Elementwise> {
  static constexpr auto mnemonic = "requantize";
  DType to;
  std::int64_t low;
  std::int64_t high;
  Rounding rounding;

  /// Over the whole range of `to`.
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
