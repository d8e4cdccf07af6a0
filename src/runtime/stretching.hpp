// Broadcasts the inputs that a caller gave with extent 1 along one of `Signature::stretchable`.
#pragma once

#include <span>
#include <vector>

#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// The inputs of a call, in the shapes that the model's code expects. It allocates only if one is stretched.
class StretchedInputs {
 public:
  /// `dims` are what `bind_dims` made of `inputs`. Throws Error.
  StretchedInputs(const Signature& signature, std::span<const Input> inputs,
                  std::span<const std::int64_t> dims);

  std::span<const Input> inputs() const { return copies_.empty() ? given_ : stretched_; }

 private:
  std::span<const Input> given_;
  std::vector<Input> stretched_;
  std::vector<HostTensor> copies_;
};

}  // namespace ingot::runtime
