#include "runtime/c/c_boundary.hpp"

#include <new>
#include <string>

#include "ingot/serving.hpp"

namespace ingot::runtime {
namespace {

thread_local std::string last_error;

template <class... Kinds>
bool is_any_of(const std::exception& error) {
  return ((dynamic_cast<const Kinds*>(&error) != nullptr) || ...);
}

ingot_status status_for(const std::exception& error) {
  if (is_any_of<ArgumentError>(error)) return INGOT_ERROR_ARGUMENT;
  if (is_any_of<LoadError>(error)) return INGOT_ERROR_LOAD;
  if (is_any_of<DeviceError>(error)) return INGOT_ERROR_DEVICE;
  if (is_any_of<MemoryError, std::bad_alloc>(error)) return INGOT_ERROR_MEMORY;
  if (is_any_of<QueueFullError>(error)) return INGOT_ERROR_QUEUE_FULL;
  if (is_any_of<DeadlineError>(error)) return INGOT_ERROR_DEADLINE;
  if (is_any_of<CancelledError, Stopped>(error)) return INGOT_ERROR_CANCELLED;
  return is_any_of<Error>(error) && !is_any_of<InternalError>(error) ? INGOT_ERROR_RUN : INGOT_ERROR_INTERNAL;
}

}  // namespace

ingot_status record_error(const std::exception& error) noexcept {
  try {
    last_error = is_any_of<std::bad_alloc>(error) ? "out of memory" : error.what();
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status_for(error);
}

ingot_place to_c(Place place) { return {static_cast<std::int32_t>(place.kind), place.number}; }

ingot_tensor to_c(const Input& tensor) {
  return {static_cast<ingot_dtype>(tensor.dtype), tensor.shape.size(), tensor.shape.data(), tensor.data,
          to_c(tensor.place)};
}

Place from_c(ingot_place place) {
  if (place.kind < INGOT_HOST || place.kind > INGOT_OPENCL)
    throw ArgumentError(concat("a place has the kind ", place.kind, ", which is not a valid kind"));
  return {static_cast<Place::Kind>(place.kind), place.number};
}

Input from_c(const ingot_tensor& tensor) {
  if (tensor.dtype < INGOT_BOOL || tensor.dtype > INGOT_U2)
    throw ArgumentError(concat("an input has dtype ", tensor.dtype, ", which is not an ingot_dtype"));
  return {static_cast<DType>(tensor.dtype), required(tensor.shape, tensor.rank, "an input's shape"),
          tensor.data, 0, from_c(tensor.place)};
}

}  // namespace ingot::runtime

const char* ingot_last_error() { return ingot::runtime::last_error.c_str(); }
