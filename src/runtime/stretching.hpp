// Broadcasts ("stretches") inputs at run time. If a caller passes extent 1 along an axis in
// `Signature::stretchable`, the input is copied and repeated up to the symbol's value. For example, a mask
// declared as [batch, 8] and given as [1, 8] becomes [4, 8] if another input sets batch to 4.
#pragma once

#include <span>
#include <vector>

#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// The inputs of a call, in the shapes that the model's code expects. It allocates only if one is stretched.
class StretchedInputs {
 public:
  /// `dims` are the symbol values that `bind_dims` found for `inputs`. Throws Error.
  StretchedInputs(const Signature& signature, std::span<const Input> inputs,
                  std::span<const std::int64_t> dims);

  std::span<const Input> inputs() const { return copies_.empty() ? given_ : stretched_; }

 private:
  std::span<const Input> given_;
  std::vector<Input> stretched_;
  std::vector<HostTensor> copies_;
};

}  // namespace ingot::runtime
