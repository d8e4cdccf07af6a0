// Small formulas that several families of ONNX operators share.
#pragma once

#include <limits>

#include "import/onnx/operators.hpp"
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"

namespace ingot::onnx::formulas {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Applies `formula` to the first input in its arithmetic dtype, so that a narrow float is rounded once.
Translation rounded_once(Term (*formula)(Node& node, Term x));
Translation rounded_once(Term (*formula)(Term x));

/// An attribute that names a data type, if it is there and not "undefined".
std::optional<DType> dtype_attribute(Node& node, std::string_view name);
/// An attribute that counts heads, groups or the like.
std::int64_t count_attribute(Node& node, std::string_view name);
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

}  // namespace ingot::onnx::formulas
