// The ports that a caller sees, and how those of the compiled function differ from them.
#pragma once

#include "runtime/signature.hpp"
#include "transform/layout/appending.hpp"

namespace ingot::driver {

class Ports {
 public:
  /// `source` is the function before any pass.
  explicit Ports(const graph::Function& source);

  // `compiled` is that function after any number of them.
  runtime::Signature signature(const graph::Function& compiled) const;
  /// The dims that a call gives values to, in the order of `abi::Call::dims`.
  std::vector<Dim> call_dims(const graph::Function& compiled) const;
  /// What it takes when the caller gives `inputs`.
  std::vector<Tensor> arguments(const graph::Function& compiled, const std::vector<Tensor>& inputs) const;

 private:
  std::vector<passes::Growth> growths_in(const graph::Function& compiled) const;

  std::vector<Dim> symbols_;
  runtime::Signature signature_;
  std::vector<passes::Growth> growths_;
};

}  // namespace ingot::driver
