// The keys from which a run derives all its random numbers.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "runtime/abi.hpp"

namespace ingot::runtime {

/// Each run's keys are the previous run's plus this odd number. Generated code hashes them before use.
inline constexpr std::uint64_t key_increment = 0x9e3779b97f4a7c15;

/// Hands out the keys of a model's runs, in order. It has no lock, and any number of threads may use it.
class KeySequence {
 public:
  /// Starts the sequence that belongs to this seed. The first keys are the seed itself.
  void reseed(std::uint64_t seed);
  /// Returns the seed with which another sequence would continue this one, or nothing if this was never
  /// seeded.
  std::optional<std::uint64_t> next_seed() const;

  /// Returns the next run's keys. If there is no seed, the fresh key comes from the system's entropy, and a
  /// forked child does not repeat it.
  abi::RandomKeys next();

 private:
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<bool> is_seeded_ = false;
};

}  // namespace ingot::runtime
