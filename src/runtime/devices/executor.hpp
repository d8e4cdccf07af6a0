// Dataflow execution of a model that is partitioned over several devices.
#pragma once

#include <deque>

#include "runtime/devices/device_manager.hpp"
#include "runtime/module/plan.hpp"

namespace ingot::runtime {

/// Runs a partitioned model. Each part starts as soon as its inputs are ready, so independent parts run in
/// parallel, and the runs of several callers are pipelined through the devices.
class Executor final : public Executable {
 public:
  /// `threads` are shared among the CPU devices that have no number of their own. Throws Error.
  Executor(Image front, std::int64_t threads);
  ~Executor() override;

  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& settings = {}) const override;

  std::int64_t threads() const override { return threads_; }
  std::int64_t concurrency() const override;
  std::vector<DeviceStatus> devices() const override;

 private:
  class ActiveRun;

  void expect_same_process() const;

  PartitionPlan plan_;
  /// The edge of each part's first output, followed by the total number of edges.
  std::vector<EdgeId> first_outputs_;
  /// The parts that read each edge. A part appears once for each of its inputs on that edge.
  std::vector<std::vector<std::size_t>> readers_;
  std::int64_t threads_ = 0;
  std::uint64_t fork_depth_;
  std::unique_ptr<std::deque<DeviceManager>> managers_ = std::make_unique<std::deque<DeviceManager>>();
  mutable std::atomic<std::uint64_t> tickets_ = 0;
};

}  // namespace ingot::runtime
