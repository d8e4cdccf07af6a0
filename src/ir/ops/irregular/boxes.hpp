// The operators of object detectors: non-maximum suppression and RoIAlign. A box is four coordinates: those
// of one corner, and then those of the opposite corner.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// Greedy non-maximum suppression. The operands are boxes [batch, boxes, 4], candidates
/// [batch, classes, candidates], an IoU threshold, and the maximum number to keep per row. A candidate is the
/// index of a box, and a negative one is skipped. Each row is visited in order, and a candidate is kept if
/// its intersection over union with every kept box is at most the threshold. The result is true for the kept
/// candidates.
struct Suppress final : Define<Suppress, Irregular> {
  static constexpr auto mnemonic = "suppress";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
};

/// RoIAlign. The operands are images [batch, y, x, channels], boxes [boxes, 4] with x first, and the index of
/// each box's image. Each box is divided into `size` bins, and a grid of bilinear samples is averaged in each
/// bin. The result is [boxes, size..., channels].
struct AlignBoxes final : Define<AlignBoxes, Irregular> {
  static constexpr auto mnemonic = "align_boxes";
  Integers size;
  /// The number of samples along each side of a bin. 0 means one for each pixel that the side spans.
  std::int64_t samples;
  /// Whether a bin's value is the greatest weighted pixel of any sample, in place of the average.
  bool takes_maximum;

  explicit AlignBoxes(Integers size = {}, std::int64_t samples = 0, bool takes_maximum = false)
      : size(std::move(size)), samples(samples), takes_maximum(takes_maximum) {}
  std::vector<Attribute> attributes() override {
    return {{"size", &size}, {"samples", &samples}, {"takes_maximum", &takes_maximum}};
  }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& operands) const override { return operands[0].shape.back(); }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
