// Turns a function's fused groups into launches, so that repeated structure is compiled once.
//
// Schedules are memoized by the group's form (backend/loops/group_form.hpp), and kernels with the same text
// are shared. So the layers of a transformer cost no more than one.
//
// The steps of an unrolled loop also differ in their literals. If many groups of one form do, they are merged
// as in LLVM's and Swift's merging of similar functions: the literals that differ become parameters.
//
//   x[0:8] * 0.5;  x[8:16] * 0.5;  ...   =>   kernel(k) = x[8 * k : 8 * k + 8] * 0.5, with k = 0, 1, ...
#pragma once

#include <set>
#include <unordered_map>

#include "backend/loops/group_form.hpp"
#include "driver/pipeline.hpp"

namespace ingot::driver {

class KernelScheduler {
 public:
  /// Each new kernel is appended to `kernels`.
  KernelScheduler(const graph::Function& function, const Pipeline& pipeline, const Options& options,
                  std::vector<cpu::Routine>& kernels);

  /// `layouts` has the strides of the node's operands and of its result.
  instr::Launch schedule(const graph::Node& fused, std::vector<ops::StridedView> layouts);

 private:
  /// A bounds check in a kernel.
  struct BoundsCheck {
    std::size_t variant;
    std::size_t failure;
    /// The checked node's distance from the end of the group.
    std::ptrdiff_t from_end;
    std::size_t operand;
    bool wraps;
  };

  /// The launch of the first group of its kind, without anything that names the model's nodes.
  struct Scheduled {
    instr::Launch launch{};
    std::vector<BoundsCheck> checks{};
    /// That group's `GroupForm::symbols`.
    std::vector<Dim> symbols{};
  };

  /// The groups of one form.
  struct Family {
    /// The distinct lists of literals that its groups have.
    std::set<Integers> literals;
    /// Each literal as a constant or as a multiple of a parameter. This is empty unless the groups are
    /// merged.
    std::vector<Dim> parameterized;
    /// The key holds the layouts, the literals that are not parameters, and the symbols of a tuned compile.
    std::unordered_map<std::string, Scheduled> scheduled;
  };

  Scheduled schedule_anew(const graph::Block& body, std::vector<ops::StridedView> layouts);
  void add_variant(Scheduled& scheduled, const loops::Group& group, const Dim& condition);
  /// Returns the number of the kernel that has this text, adding it if it is new.
  std::size_t intern(const kernel::Function& kernel);
  /// Names the nodes of `fused` in the launch's description and failures.
  void attribute(instr::Launch& launch, const graph::Node& fused,
                 const std::vector<BoundsCheck>& checks) const;

  const graph::Function& function_;
  const Pipeline& pipeline_;
  bool verifies_;
  /// Whether a chooser overrules the cost models. Its choices may depend on the names of symbols.
  bool is_tuned_;
  std::vector<cpu::Routine>& kernels_;
  std::unordered_map<std::string, std::size_t> kernels_by_text_;
  std::unordered_map<std::string, Family> families_;
  std::unordered_map<const graph::Node*, loops::GroupForm> forms_;
};

}  // namespace ingot::driver
