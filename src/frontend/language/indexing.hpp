// Elaborates subscripts and formulas in index (Einstein) notation.
#pragma once

#include "frontend/language/elaborator.hpp"

namespace ingot::language {

/// Elaborates `x[i, a:b:step]` as NumPy does, except that a range beyond its axis is an error and is not
/// clamped. That keeps the size of the result a simple expression.
Value evaluate_indexing(Elaborator& elaborator, const syntax::Indexing& indexing, const Context& context);

/// Elaborates a formula such as `c[i, j] += a[i, k] * b[k, j]`.
Value evaluate_formula(Elaborator& elaborator, const syntax::Formula& formula, const Context& context);

}  // namespace ingot::language
