// What all the functions of the C API share.
#pragma once

#include <memory>
#include <span>

#include "ingot/runtime.h"
#include "runtime/errors.hpp"
#include "runtime/executable.hpp"

namespace ingot::runtime {

/// For a handler to call. It gives the status for what was caught, and keeps its message as the last error.
ingot_status record_current_exception() noexcept;

/// The boundary that no exception crosses.
ingot_status status_of(const auto& action) noexcept {
  try {
    action();
    return INGOT_OK;
  } catch (const std::exception&) {
    return record_current_exception();
  }
}

template <typename Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) throw ArgumentError(concat(name, " is null"));
  return *pointer;
}

template <typename Item>
std::span<const Item> required(const Item* items, std::size_t count, const char* name) {
  if (count > 0) required(items, name);
  return {items, count};
}

ingot_place to_c(Place place);
// These throw ArgumentError.
Place from_c(ingot_place place);
Input from_c(const ingot_tensor& tensor);

const std::shared_ptr<const Executable>& executable_of(const ingot_module& module);

}  // namespace ingot::runtime
