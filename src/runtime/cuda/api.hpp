// The part of CUDA's driver interface that Ingot calls. It is declared here and found at run time, so that
// Ingot builds and runs where CUDA is not installed. `./dev check cuda-headers` checks it against NVIDIA's
// headers, by the names in the comments.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/system/shared_library.hpp"

namespace ingot::runtime::cuda {

/// A context, module, function, stream, event, graph or node.
using Handle = void*;
using Pointer = std::uint64_t;
using Status = int;

inline constexpr int major_capability = 75;                   // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
inline constexpr int minor_capability = 76;                   // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
inline constexpr unsigned independent_of_default_stream = 1;  // CU_STREAM_NON_BLOCKING
inline constexpr int capture_in_this_thread = 1;              // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
inline constexpr Status out_of_memory = 2;                    // CUDA_ERROR_OUT_OF_MEMORY

struct KernelNode {                 // CUDA_KERNEL_NODE_PARAMS_v2
  Handle function;                  // func
  std::array<unsigned, 3> blocks;   // gridDimX
  std::array<unsigned, 3> threads;  // blockDimX
  unsigned shared_bytes;            // sharedMemBytes
  void** arguments;                 // kernelParams
  void** extra;                     // extra
  /// These two matter only if `function` is null.
  Handle kernel;   // kern
  Handle context;  // ctx
};

struct Api : SharedLibrary {
  Api() : SharedLibrary({"libcuda.so.1"}, Binding::interposable) {}

  Status (*initialize)(unsigned flags) = find("cuInit");
  Status (*name_error)(Status, const char** name) = find("cuGetErrorName");
  Status (*count_devices)(int* count) = find("cuDeviceGetCount");
  Status (*get_device)(int* device, int number) = find("cuDeviceGet");
  Status (*get_name)(char* name, int room, int device) = find("cuDeviceGetName");
  Status (*get_memory)(std::size_t* bytes, int device) = find("cuDeviceTotalMem_v2");
  Status (*get_attribute)(int* value, int attribute, int device) = find("cuDeviceGetAttribute");

  Status (*retain_context)(Handle* context, int device) = find("cuDevicePrimaryCtxRetain");
  Status (*release_context)(int device) = find("cuDevicePrimaryCtxRelease_v2");
  Status (*push_context)(Handle context) = find("cuCtxPushCurrent_v2");
  Status (*pop_context)(Handle* context) = find("cuCtxPopCurrent_v2");
  Status (*wait_for_context)() = find("cuCtxSynchronize");

  Status (*load_module)(Handle* module, const void* image) = find("cuModuleLoadData");
  Status (*unload_module)(Handle module) = find("cuModuleUnload");
  Status (*get_function)(Handle* function, Handle module, const char* name) = find("cuModuleGetFunction");
  Status (*allocate)(Pointer* memory, std::size_t bytes) = find("cuMemAlloc_v2");
  Status (*free)(Pointer memory) = find("cuMemFree_v2");
  Status (*allocate_on_host)(void** memory, std::size_t bytes) = find("cuMemAllocHost_v2");
  Status (*free_on_host)(void* memory) = find("cuMemFreeHost");

  Status (*create_stream)(Handle* stream, unsigned flags) = find("cuStreamCreate");
  Status (*destroy_stream)(Handle stream) = find("cuStreamDestroy_v2");
  Status (*wait_for_stream)(Handle stream) = find("cuStreamSynchronize");
  Status (*upload)(Pointer destination, const void* source, std::size_t bytes,
                   Handle stream) = find("cuMemcpyHtoDAsync_v2");
  Status (*download)(void* destination, Pointer source, std::size_t bytes,
                     Handle stream) = find("cuMemcpyDtoHAsync_v2");
  Status (*copy)(Pointer destination, Pointer source, std::size_t bytes,
                 Handle stream) = find("cuMemcpyDtoDAsync_v2");
  Status (*launch)(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                   Handle stream, void** arguments, void** extra) = find("cuLaunchKernel");

  Status (*create_event)(Handle* event, unsigned flags) = find("cuEventCreate");
  Status (*destroy_event)(Handle event) = find("cuEventDestroy_v2");
  Status (*record_event)(Handle event, Handle stream) = find("cuEventRecord");
  Status (*time_between)(float* milliseconds, Handle start, Handle end) = find("cuEventElapsedTime");

  Status (*create_graph)(Handle* graph, unsigned flags) = find("cuGraphCreate");
  Status (*destroy_graph)(Handle graph) = find("cuGraphDestroy");
  Status (*add_kernel_node)(Handle* node, Handle graph, const Handle* before, std::size_t count,
                            const KernelNode*) = find("cuGraphAddKernelNode_v2");
  Status (*add_child_node)(Handle* node, Handle graph, const Handle* before, std::size_t count,
                           Handle child) = find("cuGraphAddChildGraphNode");
  Status (*begin_capture)(Handle stream, int mode) = find("cuStreamBeginCapture_v2");
  Status (*end_capture)(Handle stream, Handle* graph) = find("cuStreamEndCapture");
  Status (*instantiate)(Handle* executable, Handle graph,
                        unsigned long long flags) = find("cuGraphInstantiateWithFlags");
  Status (*destroy_executable)(Handle executable) = find("cuGraphExecDestroy");
  Status (*set_kernel_node)(Handle executable, Handle node,
                            const KernelNode*) = find("cuGraphExecKernelNodeSetParams_v2");
  Status (*set_child_node)(Handle executable, Handle node,
                           Handle child) = find("cuGraphExecChildGraphNodeSetParams");
  Status (*launch_graph)(Handle executable, Handle stream) = find("cuGraphLaunch");
};

/// Loads the driver on first use. Returns null if it is not installed or finds no device.
const Api* api();

/// Throws DeviceError or MemoryError unless the status is success. `action` is what was being done: "a copy".
void check(Status status, std::string_view action);

struct Destroy {
  Status (*function)(Handle);
  void operator()(Handle handle) const { function(handle); }
};
using Owned = std::unique_ptr<void, Destroy>;

/// Calls `make`, which writes a new handle through its first argument, and returns an owner of that handle.
/// cuBLASLt and cuDNN pass their own `check_status`, since their status codes are not the driver's.
template <void (*check_status)(Status, std::string_view) = check>
Owned create(Status (*destroy)(Handle), std::string_view action, const auto& make, auto... arguments) {
  Handle handle = nullptr;
  check_status(make(&handle, arguments...), action);
  return {handle, {destroy}};
}

}  // namespace ingot::runtime::cuda
