#include "runtime/cuda/cublas_api.hpp"

#include <optional>

#include "runtime/system/shared_library.hpp"

namespace ingot::runtime::cuda::cublas {
namespace {

std::optional<Api> load() {
  SharedLibrary library({"libcublasLt.so.13", "libcublasLt.so.12"}, SharedLibrary::Binding::interposable);
  Api api{};
  library.find(api.create, "cublasLtCreate");
  library.find(api.destroy, "cublasLtDestroy");
  library.find(api.create_layout, "cublasLtMatrixLayoutCreate");
  library.find(api.set_layout, "cublasLtMatrixLayoutSetAttribute");
  library.find(api.destroy_layout, "cublasLtMatrixLayoutDestroy");
  library.find(api.create_operation, "cublasLtMatmulDescCreate");
  library.find(api.set_operation, "cublasLtMatmulDescSetAttribute");
  library.find(api.destroy_operation, "cublasLtMatmulDescDestroy");
  library.find(api.create_preference, "cublasLtMatmulPreferenceCreate");
  library.find(api.set_preference, "cublasLtMatmulPreferenceSetAttribute");
  library.find(api.destroy_preference, "cublasLtMatmulPreferenceDestroy");
  library.find(api.suggest, "cublasLtMatmulAlgoGetHeuristic");
  library.find(api.multiply, "cublasLtMatmul");
  return library.has_all() ? std::optional(api) : std::nullopt;
}

}  // namespace

const Api* api() {
  static const std::optional<Api> loaded = load();
  return loaded ? &*loaded : nullptr;
}

}  // namespace ingot::runtime::cuda::cublas
