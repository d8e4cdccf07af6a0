// Random fragments of programs.
#pragma once

#include "harness.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::testing {

Integers shuffled_axes(Trial& trial, std::int64_t rank);
Shape random_shape(Trial& trial, std::int64_t rank, std::int64_t most);
/// What may follow a contraction or pool in its kernel.
Term with_epilogue(Trial& trial, Term y);

struct Slide {
  Shape extents;
  Integers size;
  ops::Window window;
};

Slide random_slide(Trial& trial);
Term image(Trial& trial, const Slide& slide, const Dim& channels, DType dtype = DType::f32);

/// Any masks, and heads that may be grouped. `sizes` are the queries, keys, depth and width.
Term random_attention(Trial& trial, const Shape& sizes, DType dtype);

}  // namespace ingot::testing
