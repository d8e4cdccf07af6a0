#pragma once

#include <deque>

#include "runtime/devices/device_manager.hpp"
#include "runtime/module/plan.hpp"

namespace ingot::runtime {

/// Runs a partitioned model. Each part starts as soon as its inputs are there, so parts that do not depend on
/// each other run at once, and the runs of several callers follow each other through the devices.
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
  class Flight;

  void expect_same_process() const;

  Plan plan_;
  /// Of each part, and then the number of wires.
  std::vector<Wire> first_outputs_;
  /// For each wire, the parts that take it, once for each time that they do.
  std::vector<std::vector<std::size_t>> readers_;
  std::int64_t threads_ = 0;
  std::uint64_t fork_depth_;
  std::unique_ptr<std::deque<DeviceManager>> managers_ = std::make_unique<std::deque<DeviceManager>>();
  mutable std::atomic<std::uint64_t> tickets_ = 0;
};

}  // namespace ingot::runtime
