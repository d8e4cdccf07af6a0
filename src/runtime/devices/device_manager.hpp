#pragma once

#include <exception>
#include <map>
#include <mutex>

#include "runtime/devices/plugin_device.hpp"
#include "runtime/devices/staging.hpp"
#include "runtime/module/module.hpp"
#include "runtime/system/work_queue.hpp"

namespace ingot::runtime {

/// One run of one part. What it refers to must last until it is done.
struct Job {
  std::size_t part;
  /// A device takes the lowest first, so a request that has begun is not passed by a later one.
  std::uint64_t ticket;
  /// On the host.
  std::span<const Input> inputs;
  std::span<HostTensor> outputs;
  const RunSettings* settings;
  /// Called once, on a thread of the device, with null after a success. It must not throw.
  std::function<void(std::exception_ptr)> done;
};

/// Owns one device of a partitioned model: its memory, its queues and the parts that are loaded there.
class DeviceManager {
 public:
  /// Throws LoadError if this machine cannot run a part on that device.
  static void check(const ingot::Device& device, const Image& part);

  /// `position` is among the model's devices. It starts no thread before it loads a part.
  DeviceManager(std::size_t position, ingot::Device device);

  /// All parts are loaded before any job comes. Throws Error.
  void load(std::size_t number, Image part);

  // Any number of threads may call these.
  void submit(Job job);
  /// The jobs that are not done.
  std::int64_t backlog() const { return backlog_; }
  DeviceStatus status() const;

 private:
  struct Part {
    std::unique_ptr<const Executable> executable;
    // Only a GPU's has these.
    std::unique_ptr<Stream> transfers;
    std::deque<Staging> staging;
  };

  void run_in_place(const Job& job);
  void admit();
  void run_staged(const Job& job, std::size_t buffer_set);

  /// Times a step of a job, and gives what it threw.
  std::exception_ptr attempt(const Job& job, std::string_view transfer, const std::function<void()>& step);
  void finish(const Job& job, std::exception_ptr error);

  std::string name_;
  Allowance allowance_;
  std::shared_ptr<ThreadPool> pool_;
  std::optional<PluginDevice> plugin_;
  std::map<std::size_t, Part> parts_;
  std::atomic<std::int64_t> backlog_ = 0;

  mutable std::mutex mutex_;
  DeviceStatus status_;
  std::multimap<std::uint64_t, Job> unadmitted_;
  std::vector<std::size_t> free_buffer_sets_;

  // Last, so that their threads end first.
  std::optional<WorkQueue> compute_queue_;
  std::optional<WorkQueue> transfer_queue_;
};

}  // namespace ingot::runtime
