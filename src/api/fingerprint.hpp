// How the Python package notices a write to memory that it has compiled as a constant. This header is not
// installed, and is not a stable interface.
#pragma once

#include <array>

#include "ingot/ingot.hpp"

namespace ingot::inline v1 {

/// Returns the 128-bit XXH3 hash of every byte of the ranges, which does not depend on the number of threads.
/// If `helper` is not null, that model's threads share the work.
std::array<std::uint64_t, 2> fingerprint(std::span<const std::span<const std::byte>> ranges,
                                         const Model* helper);

}  // namespace ingot::inline v1
