// Records the serving host's events in the Chrome Trace Event format, which Perfetto also reads.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/host/request.hpp"

namespace ingot::runtime {

/// A bounded buffer of a host's latest events. Any number of threads may use it.
class Trace {
 public:
  explicit Trace(std::size_t capacity) : capacity_(capacity) {}

  bool is_on() const { return capacity_ > 0; }

  /// Records an instant event for a model, such as "added".
  void note(std::string_view what, const Service& service);
  /// Records the lifetime of a request, which ends now. It has no `start` if it never left the queue.
  void note(const Request& request, std::optional<Moment> start, std::string_view outcome);
  /// Records a run that ends now, of a whole batch or of one of its requests.
  void note(std::size_t worker, const Batch& batch, std::span<const std::shared_ptr<Request>> requests,
            Moment begin);
  void note(const Service& service, const Activity& activity);

  std::string json() const;

 private:
  struct Event {
    std::string lane;
    /// Each string holds the members of one JSON object, except those that identify the lane. The strings of
    /// an event are kept or dropped together.
    std::vector<std::string> records;
  };

  /// Formats the JSON members that all records have. `phase` is the format's event type: "X" for a duration,
  /// "i" for an instant, and "b" and "e" for the ends of an asynchronous span.
  std::string record(std::string_view name, std::string_view phase, Moment moment) const;
  std::string duration_record(std::string_view name, Moment begin, Moment end) const;
  void append_event(Event event);

  const std::size_t capacity_;
  const Moment origin_ = now();
  mutable std::mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace ingot::runtime
