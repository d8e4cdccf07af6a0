#include "runtime/random.hpp"

#include <unistd.h>

#include <limits>

#include "ingot/error.hpp"
#include "runtime/system/fork.hpp"

namespace ingot::runtime {
namespace {

/// All unseeded models of a process share one sequence, which starts anew after a fork.
std::uint64_t unseeded_key() {
  static std::atomic<std::uint64_t> next = 0;
  static std::atomic<std::uint64_t> seeded_at_depth = std::numeric_limits<std::uint64_t>::max();
  if (seeded_at_depth != fork_depth()) {
    std::uint64_t entropy = 0;
    if (getentropy(&entropy, sizeof entropy) != 0)
      throw Error("the system gives no entropy to seed a run with");
    next = entropy;
    seeded_at_depth = fork_depth();
  }
  return next.fetch_add(key_increment);
}

}  // namespace

void KeySequence::reseed(std::uint64_t seed) {
  next_ = seed;
  is_seeded_ = true;
}

std::optional<std::uint64_t> KeySequence::next_seed() const {
  return is_seeded_ ? std::optional(next_.load()) : std::nullopt;
}

abi::RandomKeys KeySequence::next() {
  const std::uint64_t key = next_.fetch_add(key_increment);
  return {.fresh = is_seeded_ ? key : unseeded_key(), .repeatable = key};
}

}  // namespace ingot::runtime
