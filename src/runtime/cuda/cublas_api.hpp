// The part of cuBLASLt that Ingot calls. `./dev check cuda-headers` checks it against NVIDIA's headers, by
// the names in the comments.
#pragma once

#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda::cublas {

enum Element : int {
  f32 = 0,    // CUDA_R_32F
  f16 = 2,    // CUDA_R_16F
  bf16 = 14,  // CUDA_R_16BF
};

enum Arithmetic : int {
  in_f32 = 68,   // CUBLAS_COMPUTE_32F
  in_tf32 = 77,  // CUBLAS_COMPUTE_32F_FAST_TF32
};

enum LayoutAttribute : int {
  batch_count = 5,   // CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT
  batch_stride = 6,  // CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
};

enum OperationAttribute : int {
  first_transposition = 3,   // CUBLASLT_MATMUL_DESC_TRANSA
  second_transposition = 4,  // CUBLASLT_MATMUL_DESC_TRANSB
};

enum Transposition : std::int32_t {
  plain = 0,       // CUBLAS_OP_N
  transposed = 1,  // CUBLAS_OP_T
};

enum PreferenceAttribute : int {
  workspace_limit = 1,   // CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
  reductions = 3,        // CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK
  first_alignment = 5,   // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES
  second_alignment = 6,  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES
  addend_alignment = 7,  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES
  result_alignment = 8,  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES
};

inline constexpr std::uint32_t reduces_in_f32 = 2;  // CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE

struct Algorithm {                     // cublasLtMatmulAlgo_t
  std::array<std::uint64_t, 8> words;  // data
};

struct Suggestion {             // cublasLtMatmulHeuristicResult_t
  Algorithm algorithm;          // algo
  std::size_t workspace_bytes;  // workspaceSize
  Status status;                // state
  float waves;                  // wavesCount
  std::array<int, 4> reserved;  // reserved
};

struct Api : SharedLibrary {
  Api() : SharedLibrary({"libcublasLt.so.13", "libcublasLt.so.12"}, Binding::interposable) {}

  using Set = Status (*)(Handle, int attribute, const void* value, std::size_t bytes);

  Status (*create)(Handle* library) = find("cublasLtCreate");
  Status (*destroy)(Handle library) = find("cublasLtDestroy");

  Status (*create_layout)(Handle* layout, Element, std::uint64_t rows, std::uint64_t columns,
                          std::int64_t column_stride) = find("cublasLtMatrixLayoutCreate");
  Set set_layout = find("cublasLtMatrixLayoutSetAttribute");
  Status (*destroy_layout)(Handle layout) = find("cublasLtMatrixLayoutDestroy");
  Status (*create_operation)(Handle* operation, Arithmetic,
                             Element scales) = find("cublasLtMatmulDescCreate");
  Set set_operation = find("cublasLtMatmulDescSetAttribute");
  Status (*destroy_operation)(Handle operation) = find("cublasLtMatmulDescDestroy");
  Status (*create_preference)(Handle* preference) = find("cublasLtMatmulPreferenceCreate");
  Set set_preference = find("cublasLtMatmulPreferenceSetAttribute");
  Status (*destroy_preference)(Handle preference) = find("cublasLtMatmulPreferenceDestroy");

  Status (*suggest)(Handle library, Handle operation, Handle first, Handle second, Handle addend,
                    Handle result, Handle preference, int room, Suggestion*,
                    int* count) = find("cublasLtMatmulAlgoGetHeuristic");
  Status (*multiply)(Handle library, Handle operation, const void* scale, const void* first,
                     Handle first_layout, const void* second, Handle second_layout, const void* addend_scale,
                     const void* addend, Handle addend_layout, void* result, Handle result_layout,
                     const Algorithm*, void* workspace, std::size_t workspace_bytes,
                     Handle stream) = find("cublasLtMatmul");
};

/// Loads cuBLASLt on first use. Returns null if it is not installed.
inline const Api* api() { return load_once<Api>(); }

}  // namespace ingot::runtime::cuda::cublas
