// The serving host: it holds named models, queues asynchronous requests for them, and runs those in batches
// on a fixed number of cores.
#pragma once

#include <filesystem>

#include "runtime/host/request.hpp"

namespace ingot::runtime {

/// The implementation behind ingot/host.h and ingot/host.hpp, which document its methods. They throw Error.
class Host {
 public:
  explicit Host(const HostOptions& options = {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  void add(const std::string& name, std::shared_ptr<const Executable> executable,
           const std::optional<Batching>& batching = {});
  void remove(std::string_view name);
  std::shared_ptr<Service> find(std::string_view name) const;

  /// Queues a request. The service may have been removed since it was found.
  RequestId submit(std::shared_ptr<Service> service, std::span<const Input> inputs, AnswerCallback callback,
                   std::optional<double> timeout_seconds = {});
  bool cancel(RequestId request);

  HostCounters counters(std::optional<std::string_view> name = {}) const;
  void save_trace(const std::filesystem::path& path) const;

  /// Refuses new requests, and waits for the pending ones. It throws only if `stop` ends the wait, and then
  /// cancels the requests that are left.
  void close(StopFlag* stop = nullptr);

 private:
  class Core;

  /// Returns a shared reference to the core, since a call may lead to a callback that destroys the host.
  /// Throws in the child of a fork.
  std::shared_ptr<Core> core() const;

  const std::uint64_t fork_depth_;
  /// The callback thread shares ownership of the core, since a callback may destroy the host.
  const std::shared_ptr<Core> core_;
};

}  // namespace ingot::runtime
