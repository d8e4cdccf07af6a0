#include "runtime/opencl/objects.hpp"

#include <algorithm>
#include <iterator>

#include "runtime/errors.hpp"

namespace ingot::runtime::opencl {

void check(cl_int status, std::string_view action) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    throw MemoryError(concat("out of memory: the OpenCL device has too little for ", action));
  if (status != CL_SUCCESS) throw DeviceError(concat("OpenCL failed with status ", status, " in ", action));
}

std::uint64_t number_of(cl_device_id device, cl_device_info property) {
  std::uint64_t value = 0;
  check(api()->clGetDeviceInfo(device, property, sizeof value, &value, nullptr), "describing a device");
  return value;
}

std::vector<cl_device_id> all_devices() {
  // The list is made once, since some drivers crash if two threads make the first query together.
  static const std::vector<cl_device_id> devices = [] {
    std::vector<cl_device_id> found;
    if (api() == nullptr) return found;
    for (cl_platform_id platform : listed<std::vector<cl_platform_id>, cl_uint>(api()->clGetPlatformIDs))
      std::ranges::copy(
          listed<std::vector<cl_device_id>, cl_uint>(api()->clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL),
          std::back_inserter(found));
    return found;
  }();
  return devices;
}

}  // namespace ingot::runtime::opencl
