// Einstein summation, as in `numpy.einsum`.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

/// The equation, such as "bij,bjk->bik", may have ellipses, and may leave its result implicit.
Term einsum(std::string equation, const Terms& inputs);

}  // namespace ingot::lowerings
