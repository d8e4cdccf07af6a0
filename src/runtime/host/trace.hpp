#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/host/request.hpp"

namespace ingot::runtime {

/// The latest events of a host, for Chrome's trace viewer and Perfetto. Any number of threads may use it.
class Trace {
 public:
  explicit Trace(std::size_t capacity) : capacity_(capacity) {}

  bool is_on() const { return capacity_ > 0; }

  /// Something that takes no time, such as "added", happened to a model.
  void note(std::string_view what, const Service& service);
  /// The life of a request, which ends now. It has no `start` if it never left the queue.
  void note(const Request& request, std::optional<Moment> start, std::string_view outcome);
  /// A run, which ends now, of the batch or of one of its requests.
  void note(std::size_t worker, const Batch& batch, std::span<const std::shared_ptr<Request>> requests,
            Moment begin);
  void note(const Service& service, const Activity& activity);

  std::string json() const;

 private:
  struct Event {
    std::string lane;
    /// The members of a JSON object each, but for those that say the lane. They are kept or dropped together.
    std::vector<std::string> records;
  };

  std::string record(std::string_view name, std::string_view phase, Moment moment) const;
  std::string stretch(std::string_view name, Moment begin, Moment end) const;
  void keep(Event event);

  const std::size_t capacity_;
  const Moment origin_ = now();
  mutable std::mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace ingot::runtime
