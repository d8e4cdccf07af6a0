#pragma once

#include "runtime/cuda/autotuner.hpp"
#include "runtime/cuda/graph.hpp"

namespace ingot::runtime::cuda {

/// Holds launches and copies back until something needs the device, so that they can be replayed together.
class CudaStream final : public Stream {
 public:
  /// The context must be current.
  explicit CudaStream(const Shared& shared);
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
  void bound_held();

  const Context& context_;
  /// Only while the stream is destroyed, for the members below.
  std::optional<Context::Scope> last_scope_;
  Owned stream_;
  /// An `abi::Failure` in the host's memory that kernels can write, so reading it takes no download.
  Owned failure_;
  Kernels kernels_;
  Autotuner autotuner_;
  Replayer replayer_;
  Steps held_;
  /// Whether the driver has been given work since the last wait.
  bool is_busy_ = false;
};

}  // namespace ingot::runtime::cuda
