// Lowerings in which the data decides what is read or written: scatters, top-k, nonzero, unique and NMS.
#pragma once

#include "frontend/lowerings/control.hpp"

namespace ingot::lowerings {

/// How a scatter combines an element with its updates. The mean of integers rounds down.
enum class Scattering : std::uint8_t { replace, sum, product, max, min, mean };

/// The inverse of `ops::gather_along`. If `wraps`, a negative position counts from the end.
Term scatter_elements(Term data, Term positions, Term updates, std::int64_t axis, Scattering how,
                      bool wraps = true);
/// The inverse of `ops::gather_points`. The last axis of `points` holds coordinates in `data`.
Term scatter_points(Term data, Term points, Term updates, Scattering how, bool wraps = true);

/// Returns the first `count` values in a stable sort along an axis, and then their positions.
Terms top_k(Term x, std::int64_t axis, const Dim& count, bool descending);

/// Returns the positions at which a boolean vector is true.
Term true_positions(FreshSymbols& symbols, Term truths);
/// Returns the coordinates of the elements that are not zero, as [rank, count].
Term nonzero(FreshSymbols& symbols, Term x);

struct Unique {
  Term values;
  Term first_positions;  ///< where each distinct slice first occurs
  Term inverse;          ///< for each slice of the operand, its position among the distinct ones
  Term counts;
};
/// Finds the distinct slices along an axis, in ascending order or else in order of appearance.
Unique unique(FreshSymbols& symbols, Term x, std::int64_t axis, bool is_sorted);

/// The limits of non-maximum suppression, all scalars.
struct Suppression {
  Term most_per_class;  ///< an i64
  /// A box is dropped if its intersection over union with a better one is above this.
  Term overlap_threshold;
  /// Unless this is null, a box is dropped if its score is not above it.
  Term score_threshold;
};
/// Takes corners [batch, boxes, 4] and scores [batch, classes, boxes]. Returns a row (batch, class, box) for
/// each box that is kept.
Term non_max_suppression(FreshSymbols& symbols, Term boxes, Term scores, const Suppression& limits);

}  // namespace ingot::lowerings
