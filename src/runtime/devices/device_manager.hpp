// Queues and runs the jobs of one device of a partitioned model, for the executor.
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
  /// The priority. A device runs the lowest ticket first, so a later request does not overtake one that has
  /// begun.
  std::uint64_t ticket;
  /// Inputs and outputs are in host memory.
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

  /// `position` is the index among the model's devices. No thread starts until a part is loaded.
  DeviceManager(std::size_t position, ingot::Device device);

  /// Loads a part. All parts must be loaded before the first job is submitted. Throws Error.
  void load(std::size_t number, Image part);

  // Any number of threads may call these.
  void submit(Job job);
  /// Returns the number of unfinished jobs.
  std::int64_t backlog() const { return backlog_; }
  DeviceStatus status() const;

 private:
  struct Part {
    std::unique_ptr<const Executable> executable;
    // Only a part on a GPU has these.
    std::unique_ptr<Stream> transfers;
    std::deque<Staging> staging;
  };

  void run_in_host_memory(const Job& job);
  void start_waiting_jobs();
  void run_staged(const Job& job, std::size_t buffer_set);

  /// Runs and times one step of a job, and returns its exception or null. `transfer` is "upload" or
  /// "download", or empty for the computation.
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
  /// The jobs that wait for a free buffer set, by ticket.
  std::multimap<std::uint64_t, Job> waiting_;
  std::vector<std::size_t> free_buffer_sets_;

  // The queues are declared last, so that their threads end before the other members are destroyed.
  std::optional<WorkQueue> compute_queue_;
  std::optional<WorkQueue> transfer_queue_;
};

}  // namespace ingot::runtime
