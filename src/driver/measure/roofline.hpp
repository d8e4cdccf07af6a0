// Measures this machine's roofline (Williams et al.): its peak arithmetic rate, and its bandwidth at each
// level of the memory hierarchy.
#pragma once

#include "backend/cpu/target.hpp"
#include "ingot/tools/reports.hpp"

namespace ingot::measure {

/// Times generated code on that many threads. The peak rate is in f32, and counts two operations for a
/// multiply-add. The working sets double in size up to at least the one given, and so step down through the
/// caches.
ProfileReport::Roofline measure_roofline(const cpu::Target& target, std::int64_t threads,
                                         double largest_working_set);

/// Interpolates the bandwidth for data that is read again after `working_set` other bytes.
double bandwidth_at(const ProfileReport::Roofline& roofline, double working_set);

}  // namespace ingot::measure
