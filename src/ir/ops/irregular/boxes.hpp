// The operators of object detectors. A box is two opposite corners: four coordinates, one corner's and then
// the other's.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// Takes boxes [batch, boxes, 4], positions among them [batch, classes, candidates], and two scalars. Goes
/// through each row of candidates, passing over negative ones, and says which it keeps: those whose
/// intersection over union with each kept box is at most the first scalar, until it has as many as the
/// second.
struct Suppress final : Define<Suppress, Irregular> {
  static constexpr auto mnemonic = "suppress";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
};

/// Takes images [batch, y, x, channels], boxes [boxes, 4] with x first, and the number of each box's image.
/// Cuts each box into `size` bins, and averages bilinear samples from a grid in each: [boxes, size...,
/// channels].
struct AlignBoxes final : Define<AlignBoxes, Irregular> {
  static constexpr auto mnemonic = "align_boxes";
  Integers size;
  /// Along each side of a bin. With 0, one for each pixel that the side spans.
  std::int64_t samples;
  /// The greatest weighted pixel of any sample takes the place of the average.
  bool takes_maximum;

  explicit AlignBoxes(Integers size = {}, std::int64_t samples = 0, bool takes_maximum = false)
      : size(std::move(size)), samples(samples), takes_maximum(takes_maximum) {}
  std::vector<Attribute> attributes() override {
    return {{"size", &size}, {"samples", &samples}, {"takes_maximum", &takes_maximum}};
  }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim breadth(const Types& operands) const override { return operands[0].shape.back(); }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
