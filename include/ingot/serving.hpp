// The settings, counters and errors of a `Host`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ingot/error.hpp"

namespace ingot {

/// Set fields by name: `{.capacity = 64}`.
struct HostOptions {
  /// The cores that all its models share; by default, all that this process may use.
  std::optional<std::int64_t> threads{};
  /// The most requests that may be waiting for their answers.
  std::int64_t capacity = 1024;
  /// The number of recent events that the host keeps for a trace.
  std::int64_t trace_events = 0;
};

/// Promises that a model treats each row along a symbolic dim by itself, so that requests may share a run.
struct Batching {
  /// The most rows in a batch. A request that has more rows runs alone.
  std::int64_t rows = 1;
  /// How long a request waits for others to join its batch, even if a core is free.
  double wait_seconds = 0;
  /// The name of the batch dim. The default is the first dim of the first input.
  std::string dim{};
};

/// A host numbers its requests from 1.
using RequestId = std::uint64_t;

/// Each accepted request is waiting or running, or has ended in one of four ways.
struct HostCounters {
  std::int64_t accepted = 0;
  /// The requests that were refused because the queue was full.
  std::int64_t refused = 0;
  std::int64_t waiting = 0;
  std::int64_t running = 0;
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t expired = 0;
  /// The number of runs of models. A batch counts as one.
  std::int64_t runs = 0;

  bool operator==(const HostCounters&) const = default;
};

/// A host is at its capacity, and has refused the request.
class QueueFullError : public Error {
 public:
  using Error::Error;
};

class DeadlineError : public Error {
 public:
  using Error::Error;
};

class CancelledError : public Error {
 public:
  using Error::Error;
};

}  // namespace ingot
