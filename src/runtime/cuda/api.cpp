#include "runtime/cuda/api.hpp"

#include <optional>

#include "runtime/errors.hpp"
#include "runtime/system/shared_library.hpp"

namespace ingot::runtime::cuda {
namespace {

std::optional<Api> load() {
  SharedLibrary library({"libcuda.so.1"}, SharedLibrary::Binding::interposable);
  Api api{};
  library.find(api.initialize, "cuInit");
  library.find(api.name_error, "cuGetErrorName");
  library.find(api.count_devices, "cuDeviceGetCount");
  library.find(api.get_device, "cuDeviceGet");
  library.find(api.get_name, "cuDeviceGetName");
  library.find(api.get_memory, "cuDeviceTotalMem_v2");
  library.find(api.get_attribute, "cuDeviceGetAttribute");
  library.find(api.retain_context, "cuDevicePrimaryCtxRetain");
  library.find(api.release_context, "cuDevicePrimaryCtxRelease_v2");
  library.find(api.push_context, "cuCtxPushCurrent_v2");
  library.find(api.pop_context, "cuCtxPopCurrent_v2");
  library.find(api.wait_for_context, "cuCtxSynchronize");
  library.find(api.load_module, "cuModuleLoadData");
  library.find(api.unload_module, "cuModuleUnload");
  library.find(api.get_function, "cuModuleGetFunction");
  library.find(api.allocate, "cuMemAlloc_v2");
  library.find(api.free, "cuMemFree_v2");
  library.find(api.allocate_on_host, "cuMemAllocHost_v2");
  library.find(api.free_on_host, "cuMemFreeHost");
  library.find(api.create_stream, "cuStreamCreate");
  library.find(api.destroy_stream, "cuStreamDestroy_v2");
  library.find(api.wait_for_stream, "cuStreamSynchronize");
  library.find(api.upload, "cuMemcpyHtoDAsync_v2");
  library.find(api.download, "cuMemcpyDtoHAsync_v2");
  library.find(api.copy, "cuMemcpyDtoDAsync_v2");
  library.find(api.launch, "cuLaunchKernel");
  library.find(api.create_event, "cuEventCreate");
  library.find(api.destroy_event, "cuEventDestroy_v2");
  library.find(api.record_event, "cuEventRecord");
  library.find(api.time_between, "cuEventElapsedTime");
  library.find(api.create_graph, "cuGraphCreate");
  library.find(api.destroy_graph, "cuGraphDestroy");
  library.find(api.add_kernel_node, "cuGraphAddKernelNode_v2");
  library.find(api.add_child_node, "cuGraphAddChildGraphNode");
  library.find(api.begin_capture, "cuStreamBeginCapture_v2");
  library.find(api.end_capture, "cuStreamEndCapture");
  library.find(api.instantiate, "cuGraphInstantiateWithFlags");
  library.find(api.destroy_executable, "cuGraphExecDestroy");
  library.find(api.set_kernel_node, "cuGraphExecKernelNodeSetParams_v2");
  library.find(api.set_child_node, "cuGraphExecChildGraphNodeSetParams");
  library.find(api.launch_graph, "cuGraphLaunch");
  return library.has_all() && api.initialize(0) == 0 ? std::optional(api) : std::nullopt;
}

}  // namespace

const Api* api() {
  static const std::optional<Api> loaded = load();
  return loaded ? &*loaded : nullptr;
}

void check(Status status, std::string_view action) {
  if (status == 0) return;
  if (status == out_of_memory)
    throw MemoryError(concat("out of memory: the CUDA device has too little for ", action));
  const char* name = nullptr;
  api()->name_error(status, &name);
  throw DeviceError(
      concat("CUDA failed with ", name != nullptr ? name : std::to_string(status), " in ", action));
}

}  // namespace ingot::runtime::cuda
