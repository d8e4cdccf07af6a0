// Helpers that create OpenCL objects with RAII ownership, and query their properties.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/opencl/api.hpp"

namespace ingot::runtime::opencl {

using Owned = std::unique_ptr<void, Api::Action>;

template <class Create, class... Arguments>
Owned create(Create function, Api::Action release, std::string_view action, Arguments... arguments) {
  Status status = 0;
  Owned handle(function(arguments..., &status), release);
  check(status, action);
  return handle;
}

/// Calls an OpenCL query twice, for the size and then for the items, and returns the items.
template <class List, class Size, class Function, class... Arguments>
List listed(Function function, Arguments... arguments) {
  Size size = 0;
  if (function(arguments..., 0, nullptr, &size) != 0 || size == 0) return {};
  List items(size, {});
  check(function(arguments..., size, items.data(), nullptr), "describing itself");
  return items;
}

template <class Function, class... Arguments>
std::string text_of(Function function, Arguments... arguments) {
  const auto text = listed<std::string, std::size_t>(function, arguments...);
  return text.substr(0, text.find('\0'));
}

std::uint64_t number_of(Handle device, Property property);

/// Returns the devices of every platform.
std::vector<Handle> all_devices();

}  // namespace ingot::runtime::opencl
