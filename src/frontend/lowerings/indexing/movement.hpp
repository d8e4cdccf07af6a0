// Lowerings that move elements to positions that depend only on shapes.
#pragma once

#include "frontend/lowerings/control.hpp"

namespace ingot::lowerings {

/// Reshapes as NumPy does: one dim may be -1, which stands for the rest. If `zero_copies`, a constant 0
/// stands for the same dim of `x`.
Term reshape_inferring(Term x, Shape shape, bool zero_copies = false);
/// The same for a shape that is an i64 vector, whose values may be known only at run time.
Term reshape_inferring(FreshSymbols& symbols, Term x, Term shape, bool zero_copies = false);
/// Removes the given axes, which must have extent 1, or by default all such axes.
Term squeeze(Term x, const std::optional<Integers>& axes);
Term tile(Term x, const Shape& repeats);
/// Cuts an axis into consecutive parts.
Terms split(Term x, std::int64_t axis, const Shape& sizes);

/// Python's `start:end:step` along one axis. Negative bounds count from the end, and all are clamped.
struct SliceRange {
  std::int64_t axis;
  Dim start;
  Dim end;
  Dim step;
};
Term slice_ranges(FreshSymbols& symbols, Term x, const std::vector<SliceRange>& ranges);

/// What padding puts before `a b c`: `edge` gives `a a`, `reflect` gives `c b`, and `wrap` gives `b c`.
enum class PadMode : std::uint8_t { edge, reflect, wrap };
/// Pads one axis with its own elements. Negative amounts crop, and they do so first.
Term pad_from_inside(Term x, std::int64_t axis, const Dim& before, const Dim& after, PadMode mode);

/// Zeroes what lies below (if `is_upper`) or above a diagonal of each matrix. The scalar `diagonal` counts
/// from the main one toward the upper right.
Term triangle(Term x, Term diagonal, bool is_upper);
/// Reverses the first `lengths[i]` steps of item `i` of a batch.
Term reverse_sequences(Term x, Term lengths, std::int64_t time_axis, std::int64_t batch_axis);

/// How square blocks of an image's pixels correspond to the channels of a coarser image.
struct PixelBlocks {
  std::int64_t side;
  /// Whether the coarse image's channels are ordered [channel, y, x], and not [y, x, channel].
  bool has_channels_outermost = false;
};
/// These take and return [batch, channels, height, width].
Term depth_to_space(Term x, const PixelBlocks& blocks);
Term space_to_depth(Term x, const PixelBlocks& blocks);

}  // namespace ingot::lowerings
