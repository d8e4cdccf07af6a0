// The CUDA implementation of `Stream`, which ties together kernels, the autotuner and graph replay.
#pragma once

#include "runtime/cuda/autotuner.hpp"
#include "runtime/cuda/graph.hpp"

namespace ingot::runtime::cuda {

/// Defers launches and copies until something needs the device, so that they can be replayed as one graph.
class CudaStream final : public Stream {
 public:
  /// The context must be current.
  explicit CudaStream(const ModuleState& state);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  void upload(Address destination, std::span<const std::byte> source) override;
  void download(std::span<std::byte> destination, Address source) override;
  void copy(Address destination, Address source, std::size_t bytes) override;
  void launch(const Dispatch& dispatch) override;

  void submit() override;
  void wait() override;
  abi::Failure take_failure() override;

 private:
  void submit_if_full();

  const Context& context_;
  /// Set by the destructor, to keep the context current while the members below are destroyed.
  std::optional<Context::Scope> last_scope_;
  Owned stream_;
  /// An `abi::Failure` in pinned host memory, which kernels can write and the host can read without a
  /// download.
  Owned failure_;
  Kernels kernels_;
  Autotuner autotuner_;
  Replayer replayer_;
  Steps pending_;
  /// Whether the driver has been given work since the last wait.
  bool is_busy_ = false;
};

}  // namespace ingot::runtime::cuda
