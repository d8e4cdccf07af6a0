// Decides which of the inputs' dims of one name become one symbol.
//
// In ONNX a dim's name is only a hint, and a call may give dims of one name different values. But the passes
// do far better when dims that are in fact equal are one symbol. So the model is first translated on trial,
// with a symbol for each axis, and what its operators then do with those symbols decides:
//
//   - Dims that an operator requires to be equal are one symbol.
//   - Dims that are broadcast together are one symbol, if broadcasting the inputs before the model runs
//     provably gives the same results (stretch_proof.hpp). Their axes are then stretchable.
//   - Any others stay distinct symbols with one label (ir/graph/labels.hpp), which is right for every call.
//
// A model with attention would lose its fused kernels to run-time broadcasts. There, dims that meet in any
// way are one symbol, and only the axes that pass the proof are stretchable. Other calls are refused.
#pragma once

#include "frontend/onnx/dim_names/solver.hpp"

namespace ingot::onnx {

struct DimSharing {
  /// For each symbol of the trial that gives way to another, the name of that one.
  std::map<std::string, std::string> replacements;
  /// The names of the trial's symbols whose axes are stretchable.
  std::vector<std::string> stretchable;
};

/// `given` has the values that the caller gave to some of the trial's symbols. Those that differ stay
/// distinct.
DimSharing share_dims(const graph::Function& trial, const DimSolver& solver,
                      const std::map<std::string, std::int64_t>& given);

/// Takes every name at its word, for a model that has a type only then.
DimSharing share_by_name(const graph::Function& trial, const std::map<std::string, std::int64_t>& given);

}  // namespace ingot::onnx
