// What a host keeps for a model, for a request, and for the requests that run together.
#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "runtime/host/batcher.hpp"
#include "runtime/host/moment.hpp"

namespace ingot::runtime {

/// A model under its name. Its requests keep it after it is removed.
struct Service {
  const std::string name;
  const std::shared_ptr<const Executable> executable;
  const std::optional<Batcher> batcher;
  /// Whether it computes on a GPU or on the threads of its own devices, so that its caller only waits.
  const bool has_devices;
  /// The host's mutex guards these.
  HostCounters counters{};
};

struct Answer {
  /// None if there is an error.
  HostTensors outputs{};
  std::exception_ptr error{};
};

/// It must not throw.
using AnswerCallback = std::function<void(RequestId, Answer)>;

struct Batch;

struct Request {
  // These are set before it is queued, and then stay.
  RequestId id = 0;
  std::shared_ptr<Service> service;
  HostTensors inputs;
  std::int64_t rows = 0;
  Moment arrival;
  Moment deadline;

  AnswerCallback callback;
  /// Good until it is answered.
  Batch* batch = nullptr;
  /// Raised once it has its answer, which stops a run that is for it alone.
  StopFlag answered;
};

/// The requests of one run. For a model that is not batched, that is one.
struct Batch {
  /// That of its first request, so the lowest has waited longest.
  RequestId number = 0;
  std::shared_ptr<Service> service;
  /// Until it starts, one that is answered leaves.
  std::vector<std::shared_ptr<Request>> requests;
  std::int64_t rows = 0;
  /// See `Batcher::kind_of`.
  std::string kind;
  /// When it stops waiting for more rows.
  Moment due = never;

  // These are set when it starts.
  std::optional<Moment> start;
  bool is_serial = true;
  std::size_t unanswered = 0;
  /// Raised once all its requests have their answers, which stops its run.
  StopFlag abandoned;
};

}  // namespace ingot::runtime
