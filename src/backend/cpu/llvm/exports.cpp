// Defines the function table that libingot_llvm.so exports.
#include "backend/cpu/llvm_exports.hpp"

namespace ingot::cpu {

constinit const Backend ingot_backend{emit, emit_data, link, archive, host_processor, features_of, blake3};

}  // namespace ingot::cpu
