#pragma once

#include <filesystem>

#include "runtime/host/request.hpp"

namespace ingot::runtime {

/// What ingot/host.h and ingot/host.hpp describe. Its functions throw Error.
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

  /// The service may have been removed since it was found.
  RequestId submit(std::shared_ptr<Service> service, std::span<const Input> inputs, AnswerCallback callback,
                   std::optional<double> timeout_seconds = {});
  bool cancel(RequestId request);

  HostCounters counters(std::optional<std::string_view> name = {}) const;
  void save_trace(const std::filesystem::path& path) const;

  /// It throws only if `stop` ends the wait, and then cancels the requests that are left.
  void close(StopFlag* stop = nullptr);

 private:
  class Core;

  /// A share, since a call may lead to a callback that destroys the host. Throws in the child of a fork.
  std::shared_ptr<Core> core() const;

  const std::uint64_t fork_depth_;
  /// Its messenger shares it, since a callback may destroy the host.
  const std::shared_ptr<Core> core_;
};

}  // namespace ingot::runtime
