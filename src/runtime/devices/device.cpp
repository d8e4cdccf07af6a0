#include "runtime/devices/device.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "runtime/cuda/device.hpp"
#include "runtime/errors.hpp"
#include "runtime/opencl/device.hpp"
#include "runtime/opencl/memory.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {
namespace {

struct Interface {
  std::string_view name;
  Place::Kind kind;
  std::vector<DeviceDescription> (*list)();
  void (*check)(std::string_view name, const DeviceCode&, DeviceNumber);
  std::unique_ptr<Device> (*open)(std::string_view name, const DeviceCode&, DeviceNumber);
  std::shared_ptr<MemorySpace> (*open_memory)(int number);
};

constexpr std::array interfaces{Interface{"cuda", Place::Kind::cuda, cuda::list_devices, cuda::check_device,
                                          cuda::open_device, cuda::open_memory},
                                Interface{"opencl", Place::Kind::opencl, opencl::list_devices,
                                          opencl::check_device, opencl::open_device, opencl::open_memory}};

const Interface* find_interface(std::string_view target) {
  return std::ranges::find(interfaces, target.substr(0, target.find(':')), &Interface::name);
}

const Interface& interface_for(std::string_view name, const DeviceCode& code) {
  const Interface* found = find_interface(code.target);
  if (found == interfaces.end())
    throw LoadError(concat(name, " is for a kind of device that this version of Ingot does not know"));
  return *found;
}

}  // namespace

DeviceMemory::~DeviceMemory() {
  if (address_ != 0) space_.release(address_);
}

Address DeviceMemory::reserve(std::size_t bytes) {
  if (has_room_for(bytes)) return address_;
  charge_.cover(bytes);
  // Free first, so that the old and the new buffer never have to fit together.
  if (address_ != 0) space_.release(std::exchange(address_, 0));
  bytes_ = std::max<std::size_t>(bytes, 1);
  return address_ = space_.allocate(bytes_);
}

std::vector<DeviceDescription> list_devices(std::string_view interface) {
  std::vector<DeviceDescription> devices;
  for (const Interface& each : interfaces) {
    if (interface.empty() || interface == each.name)
      std::ranges::move(each.list(), std::back_inserter(devices));
  }
  return devices;
}

std::shared_ptr<MemorySpace> memory_of(Place place) {
  static std::mutex mutex;
  static std::map<std::pair<Place::Kind, int>, std::weak_ptr<MemorySpace>> opened;
  const std::scoped_lock lock(mutex);
  std::weak_ptr<MemorySpace>& known = opened[{place.kind, place.number}];
  if (auto space = known.lock()) return space;

  const auto* interface = std::ranges::find(interfaces, place.kind, &Interface::kind);
  if (interface == interfaces.end() || place.number < 0 || place.number >= std::ssize(interface->list()))
    throw ArgumentError(concat("this machine has no ", describe(place)));
  auto space = interface->open_memory(place.number);
  known = space;
  return space;
}

void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number) {
  if (code.target.empty()) return;
  const Interface& interface = interface_for(name, code);
  if (number && (*number < 0 || *number >= std::ssize(interface.list()))) {
    throw LoadError(concat(name, " is for ", interface.name, " device number ", *number,
                           ", which this machine lacks; `ingot devices` lists those that it has"));
  }
  interface.check(name, code, number);
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number) {
  return code.target.empty() ? nullptr : interface_for(name, code).open(name, code, number);
}

bool is_gpu_target(std::string_view target) { return find_interface(target) != interfaces.end(); }

}  // namespace ingot::runtime
