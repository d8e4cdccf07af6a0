#include "cpu/llvm/exports.hpp"

namespace ingot::cpu {

constinit const Backend ingot_backend{emit, link, host_processor, is_processor};

}  // namespace ingot::cpu
