#pragma once

#include "ir/ops/generators.hpp"

namespace ingot {

/// A constant from a format that stores fixed tables just as it stores parameters. It is a weight unless its
/// name is empty, and is frozen if its values show it to be an attention mask, or a table of sines and
/// cosines of positions.
ops::Constant stored_constant(const Tensor& value, std::string_view weight);

}  // namespace ingot
