#include "runtime/cuda/cudnn_api.hpp"

#include <optional>

#include "runtime/cuda/cublas_api.hpp"
#include "runtime/system/shared_library.hpp"

namespace ingot::runtime::cuda::cudnn {
namespace {

std::optional<Api> load() {
  // Some cuDNN engines need cuBLASLt, and end the process if they do not find it.
  if (cublas::api() == nullptr) return std::nullopt;
  SharedLibrary library({"libcudnn.so.9"}, SharedLibrary::Binding::interposable);
  Api api{};
  library.find(api.create, "cudnnCreate");
  library.find(api.destroy, "cudnnDestroy");
  library.find(api.set_stream, "cudnnSetStream");
  library.find(api.create_descriptor, "cudnnBackendCreateDescriptor");
  library.find(api.destroy_descriptor, "cudnnBackendDestroyDescriptor");
  library.find(api.set, "cudnnBackendSetAttribute");
  library.find(api.get, "cudnnBackendGetAttribute");
  library.find(api.finish, "cudnnBackendFinalize");
  library.find(api.execute, "cudnnBackendExecute");
  return library.has_all() ? std::optional(api) : std::nullopt;
}

}  // namespace

const Api* api() {
  static const std::optional<Api> loaded = load();
  return loaded ? &*loaded : nullptr;
}

}  // namespace ingot::runtime::cuda::cudnn
