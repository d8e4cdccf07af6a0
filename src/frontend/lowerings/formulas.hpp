// Small formulas that importers share.
#pragma once

#include <limits>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::formulas {

using graph::Term;
using graph::Terms;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// An axis among `rank`, where negative ones count from the end.
std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank);
/// The one element of a tensor. Exporters often write a vector where a format asks for a scalar.
Term as_scalar(Term x);
/// The elements of an integer tensor, if they are known without running the model.
std::optional<std::vector<Dim>> known_dims(Term x);
/// `x`, which must have that rank.
Term of_rank(Term x, std::int64_t rank);

Term is_below(Term x, double bound);
Term is_above(Term x, double bound);
Term is_equal(Term x, double value);
Term clamp(Term x, double low, double high);
/// `x` where the condition holds, and `otherwise` elsewhere.
Term keep(Term condition, Term x, double otherwise);
/// The odd function that is `magnitude` where `x` is positive.
Term odd_in(Term x, Term magnitude);
/// `x + addend`, unless there is no addend.
Term plus_optional(Term x, Term addend);
Term zeros(graph::Builder& builder, DType dtype, const Shape& shape);

/// A vector, shaped to broadcast along `axis` of a tensor of that rank.
Term along(Term vector, std::int64_t axis, std::int64_t rank);
/// 0, 1, 2, ... along an axis of `x`.
Term positions_along(Term x, std::int64_t axis);
/// Where `x` is first greatest along an axis, which stays with extent 1.
Term first_greatest(Term x, std::int64_t axis);
Term swap_last_axes(Term x);
/// Joins the axes from `axis` on into one.
Term merge_from(Term x, std::int64_t axis);

/// The fields of `bits` bits in the bytes along the last axis. Each `run` of bytes gives first all of its
/// lowest fields, then all of the next, and so on.
Term bit_fields(Term bytes, int bits, std::int64_t run = 1);

Term hard_sigmoid(Term x, double slope, double offset);
Term leaky(Term x, Term slope);
Term elu(Term x, double alpha);
Term softplus(Term x);
Term softsign(Term x);

Term log_softmax(Term x, std::int64_t axis);
/// One over the root mean square of the axes from `axis` on.
Term inverse_rms(Term x, std::int64_t axis, double epsilon);

}  // namespace ingot::formulas
