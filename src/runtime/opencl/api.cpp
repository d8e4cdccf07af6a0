#include "runtime/opencl/api.hpp"

#include "runtime/errors.hpp"

namespace ingot::runtime::opencl {

void check(cl_int status, std::string_view action) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    throw MemoryError(concat("out of memory: the OpenCL device has too little for ", action));
  if (status != CL_SUCCESS) throw DeviceError(concat("OpenCL failed with status ", status, " in ", action));
}

}  // namespace ingot::runtime::opencl
