// Executes one batch for the serving host: joins the requests' inputs, runs the model, and splits the
// outputs.
#pragma once

#include "runtime/host/request.hpp"
#include "runtime/host/trace.hpp"

namespace ingot::runtime {

struct BatchResult {
  /// The answer to each request. The entry of a request that was cancelled or expired meanwhile is
  /// meaningless.
  std::vector<Answer> answers;
  std::int64_t runs = 0;
};

/// Runs a batch that the scheduler has started, on the calling thread. If that fails, each of its requests is
/// retried alone, so that only the bad ones fail.
BatchResult run_batch(Batch& batch, Trace& trace, std::size_t worker);

}  // namespace ingot::runtime
