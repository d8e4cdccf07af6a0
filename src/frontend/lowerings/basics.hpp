// The small pieces of tensor arithmetic from which lowerings and importers are written.
//
// A *lowering* expresses an operation that Graph IR lacks, such as a resize or an LSTM, in Graph IR's
// operators. It is a function on terms, its attributes are typed, and it knows no file format. An importer
// reads its format's attributes and calls it. A null term stands for an operand that is left out.
#pragma once

#include <limits>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::lowerings {

using graph::Term;
using graph::Terms;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The result of an importer's translation of an operator: one term, or a term for each output.
struct Outputs {
  Outputs(Term term) : terms{term} {}
  Outputs(Terms terms) : terms(std::move(terms)) {}

  Terms terms;
};

/// Checks an axis against a rank. A negative axis counts from the end.
std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank);
/// Normalizes an index into an axis of size `extent`: a negative index has `extent` added.
Dim from_start(const Dim& position, const Dim& extent);
/// Returns `x`, or throws if it has another rank.
Term of_rank(Term x, std::int64_t rank);
/// Requires `x` to have a shape, and returns it with that shape as its type. A null term stays null. `name`
/// is for the error message.
Term of_shape(Term x, const Shape& shape, std::string_view name);

// Generators.
/// A dim as an i64 scalar.
Term integer_of(graph::Builder& builder, const Dim& value);
/// Dims as an i64 vector.
Term vector_of(graph::Builder& builder, const Shape& values);
/// A dim as a scalar of the same dtype as `like`.
Term dim_like(Term like, const Dim& value);
Term zeros(graph::Builder& builder, DType dtype, const Shape& shape);
/// The vector 0, 1, ..., extent - 1.
Term counting(graph::Builder& builder, const Dim& extent, DType dtype);
/// The positions 0, 1, 2, ... of an axis of `x`, shaped to broadcast against `x`.
Term positions_along(Term x, std::int64_t axis);

// Arithmetic.
Term is_below(Term x, double bound);
Term is_above(Term x, double bound);
Term is_equal(Term x, double value);
Term is_nan(Term x);
Term clamp(Term x, double low, double high);
/// Returns `x` where the condition holds, and `otherwise` elsewhere.
Term keep(Term condition, Term x, double otherwise);
/// Returns `x + addend`, or `x` if the addend is null.
Term plus_optional(Term x, Term addend);
/// Returns `position % period` as in C, with the sign of `position`. A gather counts a negative result from
/// the end, so the result can serve as a circular index.
Term wrapped(Term position, const Dim& period);

// Changes of shape.
/// Reshapes a tensor of one element to a scalar. Exporters often write a vector in place of one.
Term as_scalar(Term x);
/// Joins the axes from `axis` on into one.
Term merge_from(Term x, std::int64_t axis);
Term flattened(Term x);
/// Inserts an axis of extent 1, which becomes axis `axis` of the result.
Term unsqueeze(Term x, std::int64_t axis);
/// Removes axes of extent 1, such as those that a reduction leaves.
Term drop_axes(Term x, const Integers& axes);
/// Returns the elements at one position of an axis, without that axis.
Term pick(Term x, std::int64_t axis, const Dim& position);
Term swap_last_axes(Term x);
/// Shapes a vector to broadcast along an axis. For axis 1 of rank 4, [n] becomes [n, 1, 1].
Term along(Term vector, std::int64_t axis, std::int64_t rank);
/// Like `along`, but the result has the full rank: [1, n, 1, 1].
Term as_axis(Term vector, std::int64_t axis, std::int64_t rank);

}  // namespace ingot::lowerings
