// Small pieces of tensor arithmetic, for translations that compute positions and weights.
#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx {

/// An i64 scalar.
Term integer_of(graph::Builder& builder, const Dim& value);
/// A dim as a scalar of the same dtype as `like`.
Term dim_like(Term like, const Dim& value);
/// 0, 1, ..., extent - 1.
Term counting(graph::Builder& builder, const Dim& extent, DType dtype);

/// In the dtype that arithmetic on it is done in.
Term widened(Term x);
Term flattened(Term x);
/// A vector as axis `axis` among `rank`, so that it broadcasts along the others.
Term along(Term vector, std::int64_t axis, std::int64_t rank);
/// The elements at one position of an axis, without that axis.
Term pick(Term x, std::int64_t axis, const Dim& position);

/// The remainder of integers, with the sign of `position`, which is how a gather counts from the end.
Term wrapped(Term position, const Dim& period);
/// The nearest i64 position among `extent` to a whole float. For NaN it is 0.
Term nearest_position(Term coordinate, const Dim& extent);

/// The weight of a pixel at `distance`, which is not negative, in linear interpolation and in Keys's cubic
/// convolution.
Term linear_weight(Term distance);
Term cubic_weight(Term distance, double slope);

/// The one element of an integer tensor, which is read at run time if it must be.
Dim read_dim(Node& node, Term x, Range range = dim_range);
/// Where a boolean vector is true.
Term true_positions(Node& node, Term truths);
/// [rank, count]: the index of each true element.
Term true_coordinates(Node& node, Term truths);
/// Builds `body` for an axis among `rank`. If only a run can tell which, there is a branch for each of the
/// first `choices`.
Term for_axis(Node& node, Term axis, std::int64_t rank, std::int64_t choices,
              FunctionRef<Term(std::int64_t)> body);

}  // namespace ingot::onnx
