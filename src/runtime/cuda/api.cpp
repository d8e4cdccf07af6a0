#include "runtime/cuda/api.hpp"

#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {

const Api* api() {
  static const Api* const driver = load_once<Api>();
  static const bool has_started = driver != nullptr && driver->initialize(0) == 0;
  return has_started ? driver : nullptr;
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
