#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/target.hpp"

namespace ingot::measure {

/// The most that this machine does in a second.
struct Roofline {
  struct Bandwidth {
    double working_set;  ///< the bytes that are read again and again
    double bytes_per_second;
  };

  /// In f32, counting two for a multiply-add.
  double operations_per_second;
  /// The working set doubles from one to the next, so they step down through the caches.
  std::vector<Bandwidth> bandwidths;

  /// For data that is read once while `working_set` bytes are.
  double bandwidth_at(double working_set) const;
};

/// Times generated code on that many threads, with working sets up to at least the one given.
Roofline measure_roofline(const cpu::Target& target, std::int64_t threads, double largest_working_set);

}  // namespace ingot::measure
