#include "runtime/opencl/api.hpp"

#include <optional>

#include "runtime/errors.hpp"
#include "runtime/system/driver_library.hpp"

namespace ingot::runtime::opencl {
namespace {

std::optional<Api> load() {
  DriverLibrary library("libOpenCL.so.1");
  Api api{};
  library.find(api.get_platforms, "clGetPlatformIDs");
  library.find(api.get_devices, "clGetDeviceIDs");
  library.find(api.get_device_info, "clGetDeviceInfo");
  library.find(api.create_context, "clCreateContext");
  library.find(api.create_queue, "clCreateCommandQueue");
  library.find(api.create_buffer, "clCreateBuffer");
  library.find(api.create_program, "clCreateProgramWithSource");
  library.find(api.build_program, "clBuildProgram");
  library.find(api.get_build_info, "clGetProgramBuildInfo");
  library.find(api.create_kernel, "clCreateKernel");
  library.find(api.set_argument, "clSetKernelArg");
  library.find(api.write_buffer, "clEnqueueWriteBuffer");
  library.find(api.read_buffer, "clEnqueueReadBuffer");
  library.find(api.copy_buffer, "clEnqueueCopyBuffer");
  library.find(api.run_kernel, "clEnqueueNDRangeKernel");
  library.find(api.finish, "clFinish");
  library.find(api.release_context, "clReleaseContext");
  library.find(api.release_queue, "clReleaseCommandQueue");
  library.find(api.release_buffer, "clReleaseMemObject");
  library.find(api.release_program, "clReleaseProgram");
  library.find(api.release_kernel, "clReleaseKernel");
  return library.has_all() ? std::optional(api) : std::nullopt;
}

}  // namespace

const Api* api() {
  static const std::optional<Api> loaded = load();
  return loaded ? &*loaded : nullptr;
}

void check(Status status, std::string_view action) {
  constexpr Status allocation_failure = -4;
  constexpr Status out_of_host_memory = -6;
  if (status == allocation_failure || status == out_of_host_memory)
    throw MemoryError(concat("out of memory: the OpenCL device has too little for ", action));
  if (status != 0) throw DeviceError(concat("OpenCL failed with status ", status, " in ", action));
}

}  // namespace ingot::runtime::opencl
