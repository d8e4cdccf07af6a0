// Lowerings that read dims from tensors, branch, loop, or differentiate a piece of a program.
#pragma once

#include "frontend/lowerings/basics.hpp"
#include "ir/ops/control.hpp"

namespace ingot::lowerings {

using ops::FreshSymbols;

/// Returns the elements of an integer tensor, if they are known without running the model.
std::optional<Shape> known_dims(Term x);
/// Returns the elements of an integer tensor. Unless they are known, they become symbols in `range`, which
/// are read at run time.
Shape dims_in(FreshSymbols& symbols, Term x, Range range = {});
/// Like `dims_in` for a tensor of one element. A constant must be in the range too.
Dim read_dim(FreshSymbols& symbols, Term x, Range range = dim_range);
/// `numpy.arange` of three scalars, whose values decide the result's length.
Term arange(FreshSymbols& symbols, Term start, Term limit, Term delta);

/// Builds `body` for the axis, among `rank`, that a scalar holds. If that is known only at run time, there is
/// a branch for each of the first `choices` axes.
Term for_axis(FreshSymbols& symbols, Term axis, std::int64_t rank, std::int64_t choices,
              FunctionRef<Term(std::int64_t)> body);

/// Builds a counted loop. `body` returns the next loop-carried values and then `stacked` more, and the result
/// is the last carried values and then the stacks.
Terms repeat(graph::Builder& builder, FreshSymbols& symbols, const Dim& count, const Terms& initial,
             std::size_t stacked, FunctionRef<Terms(const Dim& iteration, const Terms& carried)> body);
/// Returns one row of a tensor that a loop scans. An empty tensor gives zeros, so that a body that never runs
/// still has types.
Term row_at(Term x, const Dim& iteration);

/// The vector-Jacobian product: returns the gradient of each variable, given that of `function(variables)`.
Terms pull_back(FreshSymbols& symbols, Term adjoint, FunctionRef<Term(const Terms&)> function,
                const Terms& variables);

}  // namespace ingot::lowerings
