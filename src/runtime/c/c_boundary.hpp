// Helpers for all functions of the C API: turning exceptions into status codes, checking pointers, and
// converting C structures.
#pragma once

#include <memory>
#include <span>

#include "ingot/runtime.h"
#include "runtime/errors.hpp"
#include "runtime/executable.hpp"

namespace ingot::runtime {

/// Returns the status for an exception, and stores its message for `ingot_last_error`.
ingot_status record_error(const std::exception& error) noexcept;

/// Runs `action`, and turns an exception into a status code, so that none reaches C.
ingot_status status_of(const auto& action) noexcept {
  try {
    action();
    return INGOT_OK;
  } catch (const std::exception& error) {
    return record_error(error);
  }
}

/// Dereferences an argument. Throws ArgumentError if it is null.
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

inline std::string_view required_text(const char* text, const char* name) { return &required(text, name); }

/// Dereferences a structure that begins with its own size, and checks that size, which later versions may
/// raise.
template <typename Structure>
Structure& sized(Structure* structure, const char* name) {
  if (required(structure, name).size < sizeof(Structure))
    throw ArgumentError(concat("the size in ", name, " is ", structure->size, ", not ", sizeof(Structure)));
  return *structure;
}

ingot_place to_c(Place place);
ingot_tensor to_c(const Input& tensor);
// Both overloads of `from_c` throw ArgumentError for an invalid structure.
Place from_c(ingot_place place);
Input from_c(const ingot_tensor& tensor);

const std::shared_ptr<const Executable>& executable_of(const ingot_module& module);

}  // namespace ingot::runtime
