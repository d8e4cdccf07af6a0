// Linear quantization: a real is `(code - zero_point) * scale`. Both operators take (x, scale, zero_point).
#pragma once

#include "ops/families.hpp"

namespace ingot::ops {

/// Which scale and zero point an element has. Scalars serve the whole tensor. Otherwise they are vectors
/// along `axis` or, given a `block_size`, have the tensor's shape but for one element to each block along
/// `axis`.
struct Granularity {
  std::int64_t axis = 0;
  std::int64_t block_size = 0;

  std::vector<Attribute> attributes() { return {{"axis", &axis}, {"block_size", &block_size}}; }
};

/// Gives codes of the zero point's dtype. It divides in the dtype of `x`, and rounds ties to even.
struct Quantize final : Define<Quantize, Composite> {
  static constexpr auto mnemonic = "quantize";
  Granularity granularity;
  /// Whether floats stop at the ends of their range, as integers always do.
  bool saturates;

  explicit Quantize(Granularity granularity = {}, bool saturates = true)
      : granularity(granularity), saturates(saturates) {}
  std::vector<Attribute> attributes() override {
    return joined(granularity.attributes(), {{"saturates", &saturates}});
  }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// Gives reals of the scale's dtype.
struct Dequantize final : Define<Dequantize, Composite> {
  static constexpr auto mnemonic = "dequantize";
  Granularity granularity;

  explicit Dequantize(Granularity granularity = {}) : granularity(granularity) {}
  std::vector<Attribute> attributes() override { return granularity.attributes(); }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

Term quantize(Term x, Term scale, Term zero_point, Granularity granularity = {}, bool saturates = true);
Term dequantize(Term x, Term scale, Term zero_point, Granularity granularity = {});

}  // namespace ingot::ops
