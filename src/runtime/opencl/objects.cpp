#include "runtime/opencl/objects.hpp"

#include <algorithm>
#include <iterator>

namespace ingot::runtime::opencl {

std::uint64_t number_of(Handle device, Property property) {
  std::uint64_t value = 0;
  check(api()->get_device_info(device, property, sizeof value, &value, nullptr), "describing a device");
  return value;
}

std::vector<Handle> all_devices() {
  // The list is made once, since some drivers crash if two threads make the first query together.
  static const std::vector<Handle> devices = [] {
    std::vector<Handle> found;
    if (api() == nullptr) return found;
    for (Handle platform : listed<std::vector<Handle>, Count>(api()->get_platforms))
      std::ranges::copy(listed<std::vector<Handle>, Count>(api()->get_devices, platform, all_types),
                        std::back_inserter(found));
    return found;
  }();
  return devices;
}

}  // namespace ingot::runtime::opencl
