// Looks up a module's kernels, and turns launches and copies into steps.
#pragma once

#include <string>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/steps.hpp"
#include "runtime/devices/device.hpp"

namespace ingot::runtime::cuda {

/// One stream's table of a module's kernels. A step that it returns is valid until the next call.
class Kernels {
 public:
  /// `failure` is the address of the `abi::Failure` to which kernels report failed checks.
  Kernels(const Context& context, Handle module, Address failure)
      : context_(context), module_(module), failure_(failure) {}

  Step launch(const Dispatch& dispatch);
  /// Copies with a kernel instead of a memcpy, so that a graph has only one kind of node to patch.
  Step copy(Address destination, Address source, std::size_t bytes);

 private:
  Handle find(const std::string& name) const;

  const Context& context_;
  Handle module_;
  Address failure_;
  /// Indexed by kernel number. Each is null until first used.
  std::vector<Handle> functions_;
  Handle copier_ = nullptr;
  std::vector<std::int64_t> words_;
};

}  // namespace ingot::runtime::cuda
