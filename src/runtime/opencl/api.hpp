// The functions of OpenCL 1.2 that Ingot calls. Their types come from the Khronos headers, and the library is
// loaded at run time, so that Ingot runs where OpenCL is not installed.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "runtime/system/shared_library.hpp"

namespace ingot::runtime::opencl {

struct Api : SharedLibrary {
  Api() : SharedLibrary({"libOpenCL.so.1"}, Binding::interposable) {}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name
#define INGOT_LOAD(name) decltype(&::name) name = find(#name)
  INGOT_LOAD(clBuildProgram);
  INGOT_LOAD(clCreateBuffer);
  INGOT_LOAD(clCreateCommandQueue);
  INGOT_LOAD(clCreateContext);
  INGOT_LOAD(clCreateKernel);
  INGOT_LOAD(clCreateProgramWithSource);
  INGOT_LOAD(clEnqueueCopyBuffer);
  INGOT_LOAD(clEnqueueNDRangeKernel);
  INGOT_LOAD(clEnqueueReadBuffer);
  INGOT_LOAD(clEnqueueWriteBuffer);
  INGOT_LOAD(clFinish);
  INGOT_LOAD(clGetDeviceIDs);
  INGOT_LOAD(clGetDeviceInfo);
  INGOT_LOAD(clGetPlatformIDs);
  INGOT_LOAD(clGetProgramBuildInfo);
  INGOT_LOAD(clReleaseCommandQueue);
  INGOT_LOAD(clReleaseContext);
  INGOT_LOAD(clReleaseKernel);
  INGOT_LOAD(clReleaseMemObject);
  INGOT_LOAD(clReleaseProgram);
  INGOT_LOAD(clSetKernelArg);
#undef INGOT_LOAD
};

/// Loads OpenCL on first use. Returns null if it is not installed.
inline const Api* api() { return load_once<Api>(); }

}  // namespace ingot::runtime::opencl
