#pragma once

#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

/// The rule that turns the last product of a written-out attention into an `attention`.
Term recognize_attention(Term y);

}  // namespace ingot::passes
