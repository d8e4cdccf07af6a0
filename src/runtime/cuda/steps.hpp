// Recorded work for a stream, which can be submitted to the driver one step at a time or as one CUDA graph.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda {

using Words = std::span<const std::int64_t>;

/// A vendor library's algorithm for one problem of fixed sizes. It launches kernels that Ingot cannot see.
class LibraryPlan {
 public:
  virtual ~LibraryPlan() = default;
  /// Throws Error.
  virtual void run(Handle stream, Words addresses) = 0;
};

/// A launch of a kernel, or a run of a plan.
struct Step {
  Handle function = nullptr;
  LibraryPlan* plan = nullptr;
  unsigned blocks = 0;
  unsigned threads = 0;
  Words arguments;

  /// Returns the kernel or the plan, which stays the same when only sizes and addresses change.
  const void* identity() const { return plan != nullptr ? plan : function; }

  friend bool operator==(const Step& a, const Step& b) {
    return a.identity() == b.identity() && a.blocks == b.blocks && a.threads == b.threads &&
           std::ranges::equal(a.arguments, b.arguments);
  }
};

/// Converts a kernel's step to the driver's launch parameters.
class KernelCall {
 public:
  /// The result is valid until the next call, and only while the step's arguments live.
  const KernelNode& describe(const Step& step);

 private:
  KernelNode node_{};
  std::vector<void*> arguments_;
};

/// A list of steps that owns their arguments.
class Steps {
 public:
  /// Copies the arguments.
  void add(const Step& step);
  void clear();

  std::size_t size() const { return entries_.size(); }
  Step operator[](std::size_t number) const;

  /// Submits the steps one at a time, without a graph.
  void run(Handle stream) const;

 private:
  struct Entry {
    Step step;  ///< without its arguments
    std::size_t first_word;
    std::size_t words;
  };

  std::vector<Entry> entries_;
  std::vector<std::int64_t> words_;
};

}  // namespace ingot::runtime::cuda
