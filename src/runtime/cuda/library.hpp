#pragma once

#include "ingot/dtype.hpp"
#include "runtime/contraction.hpp"
#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// cuDNN compiles a kernel, for a second or so, for each plan whose sums are wider than its operands.
inline bool is_slow_to_plan(const abi::Problem& problem) {
  return problem.kind == abi::Problem::Kind::convolution && problem.sums_dtype != problem.dtype;
}

/// A plan takes the addresses of its two operands, its sums and its workspace.
struct Candidate {
  std::unique_ptr<Plan> plan;
  std::size_t workspace_bytes;
};

/// One stream's use of cuBLASLt or cuDNN. It must outlive its plans, and the context must be current for
/// both.
class Library {
 public:
  virtual ~Library() = default;

  /// At most `count` ways that sum as exactly as a generated kernel, the most promising first. The operands
  /// and the sums will be at multiples of `alignment` bytes. Throws Error.
  virtual std::vector<Candidate> plan(const abi::Problem& problem, std::int64_t alignment,
                                      std::size_t count) = 0;
};

// These load the library, and throw Error if it is not installed or does not work.
std::unique_ptr<Library> open_cublas(Handle stream);
std::unique_ptr<Library> open_cudnn(Handle stream);

}  // namespace ingot::runtime::cuda
