#pragma once

#include <string>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/steps.hpp"
#include "runtime/devices/device.hpp"

namespace ingot::runtime::cuda {

/// One stream's way to a module's kernels. The steps that it gives are valid until the next.
class Kernels {
 public:
  /// `failure` is the word that hears of failed checks.
  Kernels(const Context& context, Handle module, Address failure)
      : context_(context), module_(module), failure_(failure) {}

  Step launch(const Dispatch& dispatch);
  /// By a kernel, so that a graph has one kind of node to patch.
  Step copy(Address destination, Address source, std::size_t bytes);

 private:
  Handle find(const std::string& name) const;

  const Context& context_;
  Handle module_;
  Address failure_;
  /// By number, and null until first used.
  std::vector<Handle> functions_;
  Handle copier_ = nullptr;
  std::vector<std::int64_t> words_;
};

}  // namespace ingot::runtime::cuda
