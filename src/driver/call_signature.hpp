// The inputs and outputs of a model as its caller sees them.
#pragma once

#include "runtime/signature.hpp"
#include "transform/layout/appending.hpp"

namespace ingot::driver {

runtime::Signature signature_of(const graph::Function& function);
/// Returns the signature that the function would have with other types, which mention the same symbols.
runtime::Signature signature_of(const graph::Function& function, const std::vector<ValueType>& inputs,
                                const std::vector<ValueType>& outputs);

/// Relates a call to the compiled function. The two differ once the pass `append-in-place` has given an input
/// a capacity in place of its length, and has added an input for that length.
class CallSignature {
 public:
  /// `source` is the function before any pass. Below, `compiled` is that function after any number of passes.
  explicit CallSignature(const graph::Function& source);

  runtime::Signature signature(const graph::Function& compiled) const;
  /// Returns the dims to which a call gives values, in the order of `abi::Call::dims`.
  std::vector<Dim> dims(const graph::Function& compiled) const;
  /// Returns the arguments of `compiled` for a call with these inputs.
  std::vector<Tensor> arguments(const graph::Function& compiled, const std::vector<Tensor>& inputs) const;

 private:
  std::vector<passes::Growth> growths_in(const graph::Function& compiled) const;

  std::vector<Dim> symbols_;
  runtime::Signature signature_;
  std::vector<passes::Growth> growths_;
};

}  // namespace ingot::driver
