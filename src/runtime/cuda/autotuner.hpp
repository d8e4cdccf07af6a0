// The autotuner chooses between a generated kernel and a vendor library (cuBLASLt or cuDNN) for a launch that
// describes a matmul or a convolution. The first launch of a kernel in each size class benchmarks both, and
// all the module's streams then use the cached choice.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/cuda/kernels.hpp"
#include "runtime/cuda/library.hpp"
#include "runtime/cuda/settings.hpp"

namespace ingot::runtime::cuda {

/// Identifies what is tuned: a kernel's number, the alignment of its operands, and the words of its
/// `abi::Problem`.
using ProblemKey = std::array<std::int64_t, 2 + (sizeof(abi::Problem) / sizeof(std::int64_t))>;

/// The benchmark results of one module. Problems whose sizes have the same bit widths form a size class and
/// share a choice, so symbolic dims do not cause endless benchmarking.
struct ChoiceCache {
  struct CachedChoice {
    /// The exact problem that was benchmarked.
    ProblemKey timed;
    /// The number of the library's fastest candidate, if that beat the generated kernel.
    std::optional<std::size_t> winner;
  };

  /// Held during a benchmark too, so that two benchmarks do not disturb each other.
  std::mutex mutex;
  std::map<ProblemKey, CachedChoice> by_size_class;
};

/// The state that all streams of one module share.
struct ModuleState {
  MemorySpace& memory;
  const Context& context;
  Handle module;
  const Settings& settings;
  ChoiceCache& choice_cache;
};

/// The autotuner of one stream. It submits the stream's pending steps before it benchmarks anything or
/// reallocates its scratch memory.
class Autotuner {
 public:
  Autotuner(const ModuleState& state, Stream& stream, Handle handle, Kernels& kernels)
      : state_(state), stream_(stream), handle_(handle), kernels_(kernels), memory_(state.memory) {}

  /// If a library should compute this launch, adds the library's steps to `steps` and returns true. Returns
  /// false if the generated kernel should run.
  bool try_library(const Dispatch& dispatch, Steps& steps);

 private:
  // These three return a candidate with a null plan if the generated kernel should run.
  Candidate look_up_or_benchmark(const Dispatch& dispatch, const ProblemKey& key);
  Candidate use_candidate(const Dispatch& dispatch, std::size_t number);
  Candidate benchmark(const Dispatch& dispatch, std::optional<std::size_t>& winner);

  /// Asks the library for at most `count` plans. A failure is logged, and returns none.
  std::vector<Candidate> candidates(const Dispatch& dispatch, std::size_t count);
  void reserve_scratch(const Dispatch& dispatch, const Candidate& candidate);
  void add_steps(const Dispatch& dispatch, const Candidate& candidate, Steps& steps);
  void add_helper_kernel(const Dispatch& dispatch, const abi::HelperKernel& helper, Address memory,
                         Steps& steps);

  ModuleState state_;
  Stream& stream_;
  Handle handle_;
  Kernels& kernels_;
  /// Indexed by `abi::Problem::Kind`. Each is null until first used.
  std::array<std::unique_ptr<Library>, 2> libraries_;
  /// This stream's plan for each exact problem. Entries are never evicted, since CUDA graphs identify plans
  /// by their addresses.
  std::map<ProblemKey, Candidate> choices_;
  /// Scratch memory for the packed operand, the sums and the workspace of one contraction at a time.
  DeviceMemory memory_;
  std::vector<std::int64_t> addresses_;
  std::vector<std::int64_t> integers_;
};

}  // namespace ingot::runtime::cuda
