// A large separate stack for generated code that recurses. It is entered with `swapcontext`.
#pragma once

#include <cstddef>
#include <functional>

#include "runtime/system/memory.hpp"

namespace ingot::runtime {

/// A stack whose depth limit does not depend on the calling thread. Only the pages that are touched take
/// memory.
class DeepStack {
 public:
  /// The documented limit on a run's stack.
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  /// Runs `body` on this stack. `body` must not throw.
  void run(const std::function<void()>& body);

  /// Returns the lowest address that a frame may have. It starts high, so that a shallow run has no pages to
  /// release afterwards.
  const std::byte* floor() const;
  /// Lowers the floor to the limit, and returns it. Throws Error if it is already there.
  const std::byte* lower_floor();

 private:
  Mapping pages_;
  bool went_deep_ = false;
};

}  // namespace ingot::runtime
