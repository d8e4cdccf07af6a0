#pragma once

#include <cstddef>
#include <functional>

#include "runtime/system/memory.hpp"

namespace ingot::runtime {

/// A stack for a program's calls, so that how deep they may go does not depend on the calling thread. Only
/// the pages that are reached take memory.
class DeepStack {
 public:
  /// The stated limit.
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  /// `body` must not throw.
  void run(const std::function<void()>& body);

  /// The lowest address for a frame. It starts high, so that a shallow run has no pages to give back.
  const std::byte* floor() const;
  /// Throws Error if it is at the limit.
  const std::byte* lower_floor();

 private:
  Mapping pages_;
  bool went_deep_ = false;
};

}  // namespace ingot::runtime
