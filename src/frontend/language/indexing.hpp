#pragma once

#include "frontend/language/elaborator.hpp"

namespace ingot::language {

/// `x[i, a:b:step]`. As in NumPy, except that a range which leaves its axis is an error, so that its size is
/// a plain formula.
Value evaluate_indexing(Elaborator& elaborator, const syntax::Indexing& indexing, const Context& context);

/// `c[i, j] += a[i, k] * b[k, j]`.
Value evaluate_formula(Elaborator& elaborator, const syntax::Formula& formula, const Context& context);

}  // namespace ingot::language
