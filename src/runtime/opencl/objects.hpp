// Making OpenCL's objects, and asking about them.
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

/// What a function lists, if it is called once for the size and once more for the items.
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

/// Those of every platform.
std::vector<Handle> all_devices();

}  // namespace ingot::runtime::opencl
