#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Turns resolved arms into tests that look at each part of the subject once. A value that no arm takes is an
/// error that spells it, and so is an arm that no value reaches.
Decision decide(std::vector<syntax::Arm>& arms, Budget& budget);

}  // namespace ingot::language
