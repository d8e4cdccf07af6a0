// Software prefetching for kernels that stream through memory. Hardware prefetchers stop at each page, and
// fetch little ahead of stores, so a plain loop waits for most of its cache lines. In the innermost loops,
// each vector access to a large operand or result gets a prefetch of the line a fixed distance ahead:
//
//   for i:  y[i] = f(x[i])   =>   for i:  prefetch(&x[i] + 1 KB);  prefetch(&y[i] + 1 KB);  y[i] = f(x[i])
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::cpu {

loops::Kernel with_prefetched_streams(loops::Kernel kernel, const loops::Group& group);

}  // namespace ingot::cpu
