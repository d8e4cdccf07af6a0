// What several families of ONNX operators share, beside the formulas of all importers.
#pragma once

#include "frontend/onnx/operators.hpp"

namespace ingot::onnx::formulas {

using namespace ingot::formulas;

/// Applies `formula` to the first input in its arithmetic dtype, so that a narrow float is rounded once.
Translation rounded_once(Term (*formula)(Node& node, Term x));
Translation rounded_once(Term (*formula)(Term x));

/// An attribute that names a data type, if it is there and not "undefined".
std::optional<DType> dtype_attribute(Node& node, std::string_view name);
/// An attribute that counts heads, groups or the like.
std::int64_t count_attribute(Node& node, std::string_view name);

}  // namespace ingot::onnx::formulas
