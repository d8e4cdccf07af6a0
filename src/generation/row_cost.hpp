// Learns from the times of steps what one more row costs. A step with a single row mostly waits for weights
// to arrive from memory, so a dense model computes a few more rows almost for free. In a mixture of experts
// each row reads weights of its own, and costs nearly a step.
#pragma once

#include <algorithm>

#include "generation/decoder.hpp"

namespace ingot::generation {

class RowCost {
 public:
  /// Returns the time of one more row, as a share of a step with a single row.
  double estimate() const { return estimate_; }

  void record(const Step& step, double seconds) {
    // A chunk of a prompt says little about rows whose logits are wanted.
    if (step.wanted.size() != step.tokens.size()) return;
    if (step.tokens.size() == 1) {
      // A slow step may only have been descheduled, so this follows a rise slowly and a fall at once.
      single_seconds_ = single_seconds_ == 0 ? seconds : std::min(seconds, single_seconds_ * 1.02);
    } else if (single_seconds_ > 0) {
      const double share = (seconds / single_seconds_ - 1) / static_cast<double>(step.tokens.size() - 1);
      estimate_ += (std::clamp(share, least, most) - estimate_) / 8;
    }
  }

 private:
  /// The lower bound keeps unlikely drafts from running. The upper one lets the surest run in any case, so
  /// that the estimate goes on being measured.
  static constexpr double least = 0.15;
  static constexpr double most = 0.8;

  double estimate_ = 0.35;
  double single_seconds_ = 0;
};

}  // namespace ingot::generation
