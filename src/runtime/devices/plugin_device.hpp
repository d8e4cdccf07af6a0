// Runs parts on a plug-in's device, through the C driver interface of ingot/driver.h.
#pragma once

#include <map>
#include <mutex>

#include "ingot/driver.h"
#include "runtime/devices/allowance.hpp"
#include "runtime/executable.hpp"

namespace ingot::runtime {

/// Whether an image is a part for a plug-in's driver to run.
bool is_for_plugin(const Image& image);

/// Loads the driver of a plug-in's target. Throws LoadError.
const ingot_driver& driver_for(std::string_view target);

/// An open device of a plug-in. Any number of threads may use it; calls into the driver are serialized.
class PluginDevice {
 public:
  /// Throws Error.
  PluginDevice(std::string_view target, DeviceNumber number);
  PluginDevice(const PluginDevice&) = delete;
  PluginDevice& operator=(const PluginDevice&) = delete;
  ~PluginDevice() { driver_.close(handle_); }

  /// The device and the allowance must outlive the part. Throws Error.
  std::unique_ptr<const Executable> load(Image image, Allowance& allowance) const;
  std::map<std::string, std::int64_t> counters() const;

 private:
  class Part;

  std::string target_;
  const ingot_driver& driver_;
  void* handle_ = nullptr;
  mutable std::mutex mutex_;
};

}  // namespace ingot::runtime
