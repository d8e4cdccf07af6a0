// Decides which of the inputs' dims of one name become one symbol.
//
// In ONNX a dim's name is only a hint, and a call may give dims of one name different values. But the passes
// do far better when dims that are in fact equal are one symbol. So the model is first translated on trial,
// with a symbol for each axis, and what its operators do with those symbols decides:
//
//   Concat<axis = 1>(a[n, 2], b[n, 3])    requires the two to be equal, so they are one symbol
//   Add(a[n], b[n])                       expects them to be equal, but also accepts 1 against n
//   Concat<axis = 0>(a[n], b[n])          does not relate them, so they stay apart (ir/graph/labels.hpp)
//
// The second kind calls for multiversioning. Such dims are one symbol in the entry point, and separate ones
// in its general version, which runs the calls in which they differ. So a wrong guess about which dims are
// expected to be equal costs only speed.
#pragma once

#include "frontend/onnx/dim_names/solver.hpp"

namespace ingot::onnx {

/// Maps the name of each replaced symbol of the trial translation to the name of its replacement.
using Renaming = std::map<std::string, std::string>;
/// The values that the caller gave to some of the trial's symbols. Symbols whose values differ stay apart.
using GivenDims = std::map<std::string, std::int64_t>;

struct DimSharing {
  /// The renaming for the entry point, which unites the dims that are expected to be equal.
  Renaming expected;
  /// The renaming for the general version, which unites only those that must be equal.
  Renaming required;
};

DimSharing share_dims(const graph::Function& trial, const DimSolver& solver, const GivenDims& given);

/// Takes every name as a constraint, for a model that is well typed only then.
DimSharing share_by_name(const graph::Function& trial, const GivenDims& given);

}  // namespace ingot::onnx
