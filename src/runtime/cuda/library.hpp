// The interface through which the autotuner uses a vendor library: cuBLASLt or cuDNN.
#pragma once

#include "ingot/dtype.hpp"
#include "runtime/contraction.hpp"
#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// cuDNN compiles a kernel, for a second or so, for each plan whose sums are wider than its operands.
inline bool is_slow_to_plan(const abi::Problem& problem) {
  return problem.kind == abi::Problem::Kind::convolution && problem.sums_dtype != problem.dtype;
}

/// The most plans that the autotuner asks for.
inline constexpr std::size_t most_candidates = 4;

/// One algorithm that a library offers. Its plan runs on four addresses: the two operands, the sums and the
/// workspace.
struct Candidate {
  std::unique_ptr<LibraryPlan> plan;
  std::size_t workspace_bytes;
};

/// One stream's handle to cuBLASLt or cuDNN. It must outlive its plans, and the CUDA context must be current
/// whenever it or a plan is used.
class Library {
 public:
  virtual ~Library() = default;

  /// Returns at most `count` plans that sum as accurately as a generated kernel, the most promising first.
  /// A smaller `count` gives a prefix of the same list, so that a plan can be found again by its number. The
  /// operands and the sums will be aligned to `alignment` bytes. Throws Error.
  virtual std::vector<Candidate> plan(const abi::Problem& problem, std::int64_t alignment,
                                      std::size_t count) = 0;
};

// These load the library, and throw Error if it is not installed or does not work.
std::unique_ptr<Library> open_cublas(Handle stream);
std::unique_ptr<Library> open_cudnn(Handle stream);

}  // namespace ingot::runtime::cuda
