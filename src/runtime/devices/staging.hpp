// Staging buffers, which move the inputs and outputs of a GPU's part between host and device memory.
#pragma once

#include <deque>

#include "runtime/executable.hpp"
#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// One buffer set: the GPU's copies of the inputs and outputs of one run of a part. A run is upload, compute
/// and download, and each may be on a different thread. The memory is kept for the next run. Each method
/// throws Error.
class Staging {
 public:
  /// All three arguments must outlive this object.
  Staging(const Executable& part, Stream& transfers, Allowance& allowance);

  void upload(std::span<const Input> inputs);
  /// Runs the part, and allocates `outputs` with their shapes for `download` to fill.
  void compute(std::span<HostTensor> outputs, const RunSettings& settings);
  void download(std::span<HostTensor> outputs);

 private:
  const Executable& part_;
  Stream& transfers_;
  std::deque<DeviceMemory> inputs_;
  std::deque<DeviceMemory> outputs_;
  std::vector<Input> arguments_;
};

}  // namespace ingot::runtime
