// Measures this machine's roofline (Williams et al.): its peak arithmetic rate, and its bandwidth at each
// level of the memory hierarchy.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/target.hpp"

namespace ingot::measure {

struct Roofline {
  struct Bandwidth {
    double working_set;  ///< the bytes that are read again and again
    double bytes_per_second;
  };

  /// The peak rate in f32, counting two operations for a multiply-add.
  double operations_per_second;
  /// The bandwidths of working sets that double in size, and so step down through the caches.
  std::vector<Bandwidth> bandwidths;

  /// Interpolates the bandwidth for data that is read again after `working_set` other bytes.
  double bandwidth_at(double working_set) const;
};

/// Times generated code on that many threads, with working sets up to at least the one given.
Roofline measure_roofline(const cpu::Target& target, std::int64_t threads, double largest_working_set);

}  // namespace ingot::measure
