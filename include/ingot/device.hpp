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
  /// Of a CPU device. By default the model's threads are shared evenly among those.
  std::optional<std::int64_t> threads{};
  /// Among the devices of its kind, as `ingot devices` lists them. By default, the one that a target chooses.
  std::optional<std::int64_t> number{};

  bool operator==(const Device&) const = default;
};

/// What a device holds for a model, and what it has done since the model was loaded.
struct DeviceStatus {
  Device device;
  /// The numbers of the parts that are loaded there.
  std::vector<std::int64_t> parts{};
  std::int64_t memory_bytes = 0;
  /// Of parts.
  std::int64_t runs = 0;
  std::int64_t faults = 0;
  double busy_seconds = 0;
  /// Whatever a plug-in's driver counts, such as cycles.
  std::map<std::string, std::int64_t> counters{};
};

}  // namespace ingot
