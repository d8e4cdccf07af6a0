// Serves models within a process, with a request queue, dynamic batching and deadlines.
#pragma once

#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingot/model.hpp"
#include "ingot/serving.hpp"

namespace ingot::inline v1 {

/// Serves models by name, from one bounded queue. Any number of threads may use it at once.
class Host {
 public:
  /// The error is null after a success. Callbacks run one at a time, on a thread of the host. A callback may
  /// use or destroy the host, but must not throw or wait for another answer.
  using Callback = std::function<void(NamedArrays outputs, std::exception_ptr error)>;

  explicit Host(const HostOptions& options = {});
  Host(Host&& other) noexcept;
  Host& operator=(Host&& other) noexcept;
  /// Calls `close`.
  ~Host();

  /// Replaces any model of the same name. Requests that the old model has accepted still run on it.
  void add(const std::string& name, const Model& model, const std::optional<Batching>& batching = {});
  void remove(std::string_view name);

  /// Copies the inputs. Unless this throws, the callback is called exactly once.
  RequestId submit(std::string_view name, const NamedArrays& inputs, Callback callback,
                   std::optional<double> timeout_seconds = {});
  /// Returns whether the request was still unanswered. If so, its answer is a CancelledError.
  bool cancel(RequestId request);

  /// Returns the totals over all the models that the host has ever had.
  HostCounters counters() const;
  HostCounters counters(std::string_view name) const;
  /// Writes the latest events in Chrome's trace event format.
  void save_trace(const std::filesystem::path& path) const;

  /// Stops accepting requests. Returns when all are answered, or at once if a callback calls it. If a
  /// `StopScope` ends the wait, the requests that are left are cancelled.
  void close();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
