#include "runtime/c/c_boundary.hpp"

#include <new>
#include <string>

#include "ingot/serving.hpp"

namespace ingot::runtime {
namespace {

thread_local std::string last_error;

ingot_status record(ingot_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

}  // namespace

ingot_status record_current_exception() noexcept {
  try {
    throw;
  } catch (const ArgumentError& error) {
    return record(INGOT_ERROR_ARGUMENT, error.what());
  } catch (const LoadError& error) {
    return record(INGOT_ERROR_LOAD, error.what());
  } catch (const DeviceError& error) {
    return record(INGOT_ERROR_DEVICE, error.what());
  } catch (const MemoryError& error) {
    return record(INGOT_ERROR_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return record(INGOT_ERROR_MEMORY, "out of memory");
  } catch (const QueueFullError& error) {
    return record(INGOT_ERROR_QUEUE_FULL, error.what());
  } catch (const DeadlineError& error) {
    return record(INGOT_ERROR_DEADLINE, error.what());
  } catch (const CancelledError& error) {
    return record(INGOT_ERROR_CANCELLED, error.what());
  } catch (const Stopped& error) {
    return record(INGOT_ERROR_CANCELLED, error.what());
  } catch (const InternalError& error) {
    return record(INGOT_ERROR_INTERNAL, error.what());
  } catch (const Error& error) {
    return record(INGOT_ERROR_RUN, error.what());
  } catch (const std::exception& error) {
    return record(INGOT_ERROR_INTERNAL, error.what());
  }
}

ingot_place to_c(Place place) { return {static_cast<std::int32_t>(place.kind), place.number}; }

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
