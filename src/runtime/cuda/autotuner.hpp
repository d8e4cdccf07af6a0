// Chooses between a generated kernel and a library, for a launch that describes its contraction. The first
// launch of a kernel at about some size times both, and the verdict then holds for all the module's streams.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/cuda/kernels.hpp"
#include "runtime/cuda/library.hpp"
#include "runtime/cuda/settings.hpp"

namespace ingot::runtime::cuda {

/// A kernel's number, the alignment of its operands, and the words of its problem.
using Task = std::array<std::int64_t, 2 + (sizeof(abi::Problem) / sizeof(std::int64_t))>;

/// What timing has shown for one module. Sizes that have the same powers of two share a verdict, so symbolic
/// dims do not mean endless timing.
struct Verdicts {
  struct Verdict {
    Task timed;
    /// The number of the library's fastest candidate, if that beat the generated kernel.
    std::optional<std::size_t> winner;
  };

  /// It is held while timing, so that two trials do not disturb each other.
  std::mutex mutex;
  std::map<Task, Verdict> by_magnitude;
};

/// What the streams of one module share.
struct Shared {
  Device& device;
  const Context& context;
  Handle module;
  const Settings& settings;
  Verdicts& verdicts;
};

/// For one stream, whose held steps it submits before it times anything or moves its memory.
class Autotuner {
 public:
  Autotuner(const Shared& shared, Stream& stream, Handle handle, Kernels& kernels)
      : shared_(shared), stream_(stream), handle_(handle), kernels_(kernels), memory_(shared.device) {}

  /// Adds the steps of a library to `steps`, unless the generated kernel is to run.
  bool take_over(const Dispatch& dispatch, Steps& steps);

 private:
  // Each gives a candidate with no plan if the generated kernel is to run.
  Candidate choose(const Dispatch& dispatch, const Task& task);
  Candidate follow(const Dispatch& dispatch, std::size_t number);
  Candidate race(const Dispatch& dispatch, std::optional<std::size_t>& winner);

  std::vector<Candidate> candidates(const Dispatch& dispatch, std::size_t count);
  void make_room(const Dispatch& dispatch, const Candidate& candidate);
  void add_steps(const Dispatch& dispatch, const Candidate& candidate, Steps& steps);
  void add_assistant(const Dispatch& dispatch, const abi::HelperKernel& assistant, Address memory,
                     Steps& steps);

  Shared shared_;
  Stream& stream_;
  Handle handle_;
  Kernels& kernels_;
  /// By the kind of problem, and null until first used.
  std::array<std::unique_ptr<Library>, 2> libraries_;
  /// None is forgotten, since graphs know plans by their addresses.
  std::map<Task, Candidate> choices_;
  /// The packed operand, the sums and the workspace of one contraction at a time.
  DeviceMemory memory_;
  std::size_t room_ = 0;
  std::vector<std::int64_t> addresses_;
  std::vector<std::int64_t> integers_;
};

}  // namespace ingot::runtime::cuda
