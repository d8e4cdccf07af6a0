#pragma once

#include "runtime/host/request.hpp"
#include "runtime/host/trace.hpp"

namespace ingot::runtime {

struct BatchResult {
  /// One for each request. That of a request which was answered meanwhile means nothing.
  std::vector<Answer> answers;
  std::int64_t runs = 0;
};

/// Runs a batch that has started, on the calling thread. If that fails, each of its requests runs alone, so
/// that only those at fault fail.
BatchResult run_batch(Batch& batch, Trace& trace, std::size_t worker);

}  // namespace ingot::runtime
