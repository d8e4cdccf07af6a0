// The part of cuDNN's backend interface that Ingot calls. `./dev check cuda-headers` checks it against
// NVIDIA's headers, by the names in the comments.
#pragma once

#include "runtime/cuda/cublas_api.hpp"

namespace ingot::runtime::cuda::cudnn {

/// The kind of a backend descriptor.
enum class Kind : int {
  function = 0,       // CUDNN_BACKEND_POINTWISE_DESCRIPTOR
  convolution = 1,    // CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR
  engine = 2,         // CUDNN_BACKEND_ENGINE_DESCRIPTOR
  configuration = 3,  // CUDNN_BACKEND_ENGINECFG_DESCRIPTOR
  heuristic = 4,      // CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
  plan = 5,           // CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
  operation = 10,     // CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
  map = 13,           // CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
  graph = 15,         // CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
  arguments = 16,     // CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
  tensor = 17,        // CUDNN_BACKEND_TENSOR_DESCRIPTOR
};

enum class Attribute : int {
  function_mode = 0,             // CUDNN_ATTR_POINTWISE_MODE
  function_arithmetic = 1,       // CUDNN_ATTR_POINTWISE_MATH_PREC
  convolution_arithmetic = 100,  // CUDNN_ATTR_CONVOLUTION_COMP_TYPE
  convolution_mode = 101,        // CUDNN_ATTR_CONVOLUTION_CONV_MODE
  convolution_dilations = 102,   // CUDNN_ATTR_CONVOLUTION_DILATIONS
  convolution_strides = 103,     // CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES
  convolution_after = 104,       // CUDNN_ATTR_CONVOLUTION_POST_PADDINGS
  convolution_before = 105,      // CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS
  convolution_axes = 106,        // CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS
  heuristic_mode = 200,          // CUDNN_ATTR_ENGINEHEUR_MODE
  heuristic_graph = 201,         // CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH
  heuristic_results = 202,       // CUDNN_ATTR_ENGINEHEUR_RESULTS
  configuration_engine = 300,    // CUDNN_ATTR_ENGINECFG_ENGINE
  plan_library = 400,            // CUDNN_ATTR_EXECUTION_PLAN_HANDLE
  plan_configuration = 401,      // CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
  plan_workspace_bytes = 402,    // CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE
  operation_scale = 700,         // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA
  operation_addend_scale = 701,  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA
  operation_convolution = 702,   // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC
  operation_filters = 703,       // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W
  operation_input = 704,         // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X
  operation_result = 705,        // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y
  map_function = 750,            // CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR
  map_input = 751,               // CUDNN_ATTR_OPERATION_POINTWISE_XDESC
  map_result = 753,              // CUDNN_ATTR_OPERATION_POINTWISE_YDESC
  graph_library = 800,           // CUDNN_ATTR_OPERATIONGRAPH_HANDLE
  graph_operations = 801,        // CUDNN_ATTR_OPERATIONGRAPH_OPS
  tensor_alignment = 900,        // CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT
  tensor_element = 901,          // CUDNN_ATTR_TENSOR_DATA_TYPE
  tensor_shape = 902,            // CUDNN_ATTR_TENSOR_DIMENSIONS
  tensor_strides = 903,          // CUDNN_ATTR_TENSOR_STRIDES
  tensor_number = 906,           // CUDNN_ATTR_TENSOR_UNIQUE_ID
  tensor_is_virtual = 907,       // CUDNN_ATTR_TENSOR_IS_VIRTUAL
  arguments_numbers = 1000,      // CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS
  arguments_addresses = 1001,    // CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
  arguments_workspace = 1003,    // CUDNN_ATTR_VARIANT_PACK_WORKSPACE
  engine_notes = 1303,           // CUDNN_ATTR_ENGINE_NUMERICAL_NOTE
};

/// The type of an attribute's values.
enum class Type : int {
  library = 0,           // CUDNN_TYPE_HANDLE
  element = 1,           // CUDNN_TYPE_DATA_TYPE
  boolean = 2,           // CUDNN_TYPE_BOOLEAN
  integer = 3,           // CUDNN_TYPE_INT64
  real = 4,              // CUDNN_TYPE_FLOAT
  address = 6,           // CUDNN_TYPE_VOID_PTR
  convolution_mode = 7,  // CUDNN_TYPE_CONVOLUTION_MODE
  heuristic_mode = 8,    // CUDNN_TYPE_HEUR_MODE
  note = 11,             // CUDNN_TYPE_NUMERICAL_NOTE
  function_mode = 14,    // CUDNN_TYPE_POINTWISE_MODE
  descriptor = 15,       // CUDNN_TYPE_BACKEND_DESCRIPTOR
};

enum class Element : int {
  f32 = 0,   // CUDNN_DATA_FLOAT
  f16 = 2,   // CUDNN_DATA_HALF
  bf16 = 9,  // CUDNN_DATA_BFLOAT16
};

/// A numerical note: a property of an engine's arithmetic.
enum class Note : int {
  tensor_cores = 0,      // CUDNN_NUMERICAL_NOTE_TENSOR_CORE
  narrows_inputs = 1,    // CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS
  narrows_sums = 2,      // CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION
  fourier = 3,           // CUDNN_NUMERICAL_NOTE_FFT
  nondeterministic = 4,  // CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC
  winograd = 5,          // CUDNN_NUMERICAL_NOTE_WINOGRAD
};

inline constexpr int correlation = 1;      // CUDNN_CROSS_CORRELATION
inline constexpr int identity = 21;        // CUDNN_POINTWISE_IDENTITY
inline constexpr int quick_heuristic = 0;  // CUDNN_HEUR_MODE_INSTANT

struct Api : SharedLibrary {
  Api() : SharedLibrary({"libcudnn.so.9"}, Binding::interposable) {}

  Status (*create)(Handle* library) = find("cudnnCreate");
  Status (*destroy)(Handle library) = find("cudnnDestroy");
  Status (*set_stream)(Handle library, Handle stream) = find("cudnnSetStream");

  Status (*create_descriptor)(Kind, Handle* descriptor) = find("cudnnBackendCreateDescriptor");
  Status (*destroy_descriptor)(Handle descriptor) = find("cudnnBackendDestroyDescriptor");
  Status (*set)(Handle descriptor, Attribute, Type, std::int64_t count,
                const void* values) = find("cudnnBackendSetAttribute");
  Status (*get)(Handle descriptor, Attribute, Type, std::int64_t room, std::int64_t* count,
                void* values) = find("cudnnBackendGetAttribute");
  Status (*finish)(Handle descriptor) = find("cudnnBackendFinalize");
  Status (*execute)(Handle library, Handle plan, Handle arguments) = find("cudnnBackendExecute");
};

/// Loads cuDNN on first use. Returns null if it or cuBLASLt is not installed: some of cuDNN's engines end
/// the process if they do not find cuBLASLt.
inline const Api* api() { return cublas::api() != nullptr ? load_once<Api>() : nullptr; }

}  // namespace ingot::runtime::cuda::cudnn
