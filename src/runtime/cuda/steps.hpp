// Work for a stream, written down so that it can be given to the driver a step at a time or as one graph.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda {

using Words = std::span<const std::int64_t>;

/// A library's way to compute one thing, at fixed sizes. It launches kernels that Ingot cannot see.
class Plan {
 public:
  virtual ~Plan() = default;
  /// Throws Error.
  virtual void run(Handle stream, Words addresses) = 0;
};

/// A launch of a kernel, or a run of a plan.
struct Step {
  Handle function = nullptr;
  Plan* plan = nullptr;
  unsigned blocks = 0;
  unsigned threads = 0;
  Words arguments;

  /// What stays the same when only sizes and addresses change.
  const void* identity() const { return plan != nullptr ? plan : function; }

  friend bool operator==(const Step& a, const Step& b) {
    return a.identity() == b.identity() && a.blocks == b.blocks && a.threads == b.threads &&
           std::ranges::equal(a.arguments, b.arguments);
  }
};

/// A kernel's step in the driver's terms.
class KernelCall {
 public:
  /// Valid until the next, and while the step's arguments last.
  const KernelNode& describe(const Step& step);

 private:
  KernelNode node_{};
  std::vector<void*> arguments_;
};

class Steps {
 public:
  /// Copies the arguments.
  void add(const Step& step);
  void clear();

  std::size_t size() const { return entries_.size(); }
  Step operator[](std::size_t number) const;

  /// A step at a time.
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
