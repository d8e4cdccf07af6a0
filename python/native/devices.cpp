#include "devices.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ingot::python {
namespace {

nb::object device_class(const char* name) { return nb::module_::import_("ingot._devices").attr(name); }

[[noreturn]] void refuse_device(const std::string& message) { throw nb::type_error(message.c_str()); }

template <class Field>
void read_device_field(nb::handle device, const char* name, const char* kind, Field& field) {
  if (!nb::try_cast(device.attr(name), field))
    refuse_device(std::string("a device's ") + name + " is " + kind + ", not " +
                  nb::repr(device.attr(name)).c_str());
}

}  // namespace

Device to_device(nb::handle device) {
  if (!nb::isinstance(device, device_class("Device")))
    refuse_device(std::string("a device is an ingot.Device, not ") + nb::repr(device).c_str());
  Device result;
  read_device_field(device, "target", "a string", result.target);
  read_device_field(device, "memory", "a whole number of bytes", result.memory);
  read_device_field(device, "threads", "an integer", result.threads);
  read_device_field(device, "number", "an integer", result.number);
  return result;
}

nb::object from_status(const DeviceStatus& status) {
  const auto& [target, memory, threads, number] = status.device;
  const nb::object device =
      device_class("Device")(target, memory, nb::arg("threads") = threads, nb::arg("number") = number);
  return device_class("DeviceStatus")(device, status.parts, status.memory_bytes, status.runs, status.faults,
                                      status.busy_seconds, status.counters);
}

}  // namespace ingot::python
