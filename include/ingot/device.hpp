// The devices that a model is partitioned over, and those that this machine has.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// One of the devices that a model is spread over. Set fields by name: `{.target = "cpu", .threads = 1}`.
struct Device {
  /// A CPU or GPU target, or the name of a plug-in with an optional `:VARIANT`.
  std::string target = "cpu";
  /// The most bytes that the model may hold there.
  std::optional<std::int64_t> memory{};
  /// The threads of a CPU device. By default the model's threads are shared evenly among its CPU devices.
  std::optional<std::int64_t> threads{};
  /// The device's index among those of its kind, as `ingot devices` lists them. Without it, the default
  /// device is used.
  std::optional<std::int64_t> number{};

  bool operator==(const Device&) const = default;
};

/// What a device holds for a model, and what it has done since the model was loaded.
struct DeviceStatus {
  Device device;
  /// The numbers of the parts that are loaded there.
  std::vector<std::int64_t> parts{};
  std::int64_t memory_bytes = 0;
  /// The number of runs of its parts, and the number of times that the device failed.
  std::int64_t runs = 0;
  std::int64_t faults = 0;
  double busy_seconds = 0;
  /// Whatever a plug-in's driver counts, such as cycles.
  std::map<std::string, std::int64_t> counters{};
};

/// A CUDA or OpenCL device of this machine.
struct DeviceDescription {
  /// The target that compiles for the device.
  std::string target;
  /// The device's index among those of its interface (CUDA or OpenCL).
  std::int64_t number;
  std::string name;
  std::string kind;  ///< `gpu`, `cpu` or `accelerator`
  std::uint64_t memory_bytes;
  /// Whether this is the default device of its interface.
  bool is_chosen = false;
};

inline namespace v1 {

/// Lists this machine's CUDA and OpenCL devices, which loads their drivers.
std::vector<DeviceDescription> available_devices();
/// Returns the number of threads that this process may use, which is the default of `Options::threads`.
std::int64_t available_threads();

}  // namespace v1
}  // namespace ingot
