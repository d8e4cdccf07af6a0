// Helpers that check OpenCL's status codes, create its objects with RAII ownership, and query their
// properties.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/opencl/api.hpp"

namespace ingot::runtime::opencl {

/// Throws DeviceError or MemoryError unless the status is success. `action` is what was being done: "a copy".
void check(cl_int status, std::string_view action);

/// A reference to an OpenCL object, such as `Owned<cl_mem>`.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

/// Calls one of the `clCreate...` functions, whose last parameter is the status.
template <class Create, class Handle, class... Arguments>
Owned<Handle> create(Create function, cl_int (*release)(Handle), std::string_view action,
                     Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> handle(function(arguments..., &status), release);
  check(status, action);
  return handle;
}

/// Calls an OpenCL query twice, for the size and then for the items, and returns the items.
template <class List, class Size, class Function, class... Arguments>
List listed(Function function, Arguments... arguments) {
  Size size = 0;
  if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS || size == 0) return {};
  List items(size, {});
  check(function(arguments..., size, items.data(), nullptr), "describing itself");
  return items;
}

template <class Function, class... Arguments>
std::string text_of(Function function, Arguments... arguments) {
  const auto text = listed<std::string, std::size_t>(function, arguments...);
  return text.substr(0, text.find('\0'));
}

std::uint64_t number_of(cl_device_id device, cl_device_info property);

/// Returns the devices of every platform.
std::vector<cl_device_id> all_devices();

}  // namespace ingot::runtime::opencl
