// Element access for a fused group. A schedule decides which elements to compute, and in what order.
// `Elements` turns "this value at this index" into Kernel IR by inlining the value's producers, which is how
// prologues and epilogues are fused. For y = relu(a + b), `store({i})` emits y[i] = max(a[i] + b[i], 0).
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "ir/graph/ir.hpp"
#include "ir/kernel/builder.hpp"
#include "ir/ops/families.hpp"

namespace ingot::loops {

using graph::Node;
using graph::Value;
using kernel::Val;

/// An operand whose elements a node uses as indices.
struct IndexUse {
  const Node* node;
  std::size_t operand;
  /// Whether a negative index counts from the end.
  bool wraps;
};

/// A kernel's index checks, keyed by the status that it returns when the check fails.
using IndexChecks = std::map<std::int32_t, IndexUse>;

/// A group lowered to loops. The function's parameters are the group's arguments, its result, all workers'
/// scratch memory, `symbols`, the bytes of scratch memory per worker, and the number of this worker.
struct Kernel {
  kernel::Function function;
  std::vector<Dim> symbols;
  Dim tasks;
  /// The scratch memory that each worker needs.
  Dim scratch_bytes;
  /// An estimate of the arithmetic operations of all tasks.
  Dim work;
  /// The arguments whose memory the result may reuse.
  std::vector<std::size_t> overwritable;
  IndexChecks index_checks;
  /// The number of its loads and stores whose lanes are not contiguous.
  int scattered_accesses = 0;
  /// For the profiler: what keeps a generic schedule from the roofline. It is empty for a tuned schedule.
  std::string_view hindrance{};
};

/// The runs of the model in which a group's kernel is launched. That is every run, unless the kernel is a
/// variant (variants.hpp).
struct ServedRuns {
  /// The row counts that the group's product has in those runs.
  Range rows = dim_range;
  /// Whether a run at the user's typical sizes is among them.
  bool are_typical = true;
};

/// A fused group: the nodes of one kernel, with one result, and the memory layouts of its arguments and
/// result.
class Group {
 public:
  /// `layouts` describes the arguments and then the result; on a GPU their buffers are aligned. A tensor
  /// without a layout is dense and fills its buffer.
  explicit Group(const graph::Block& body, std::vector<ops::StridedView> layouts = {},
                 kernel::Processor processor = kernel::Processor::cpu);

  /// Makes a variant of `whole`. `body` is its body, or a copy of that.
  Group(const Group& whole, const graph::Block& body, ServedRuns runs)
      : Group(body, whole.layouts_, whole.processor_) {
    runs_ = runs;
  }

  const graph::Block& body() const { return body_; }
  const ServedRuns& runs() const { return runs_; }
  const Value* result() const { return body_.results().front(); }
  kernel::Processor processor() const { return processor_; }
  const std::vector<Dim>& strides(std::size_t argument) const { return layouts_[argument].strides; }
  const std::vector<Dim>& result_strides() const { return layouts_.back().strides; }
  /// Returns the offset of an argument in its buffer. The number after the last argument's means the result.
  const Dim& start(std::size_t number) const { return layouts_[number].offset; }

  /// The nodes that a schedule computes itself, in order: reductions, and composites that were kept whole.
  const std::vector<const Node*>& anchors() const { return anchors_; }
  /// The rearrangements between the anchors and the result, in order.
  const std::vector<const Node*>& rearrangements() const { return rearrangements_; }
  /// The result before those rearrangements. Schedules loop over its shape.
  const Value* root() const {
    return rearrangements_.empty() ? result() : rearrangements_.front()->operand(0);
  }

 private:
  const graph::Block& body_;
  std::vector<ops::StridedView> layouts_;
  kernel::Processor processor_;
  ServedRuns runs_;
  std::vector<const Node*> anchors_;
  std::vector<const Node*> rearrangements_;
};

/// Builds one kernel, and emits the loads, arithmetic and stores for the elements that a schedule asks for.
class Elements {
 public:
  /// A schedule may use `more_symbols` of the call besides those of the group.
  explicit Elements(const Group& group, const std::vector<Dim>& more_symbols = {});

  kernel::Builder& code() { return code_; }
  const Group& group() const { return group_; }

  /// Returns an element of `value`, and emits the code for it unless that is already in scope.
  Val at(const Value* value, const Index& index);
  /// Return the address of an argument, and the offset of an element from that address.
  Val pointer(const Value* argument);
  Dim offset(const Value* argument, const Index& index) const;
  /// Tests at run time whether the result shares the memory of an argument.
  Val overwrites(const Value* argument) const {
    return convert(arguments_.at(argument).pointer, DType::i64) == convert(result_, DType::i64);
  }
  Val result_pointer() const { return result_; }
  /// Emits a bounds check of the index `given` against `extent`, and returns the index as a dim.
  /// `skips_empty` promises that the caller touches no element if `extent` is 0, so a GPU thread can continue
  /// after that failure too.
  Dim position(const IndexUse& use, Val given, const Dim& extent, bool skips_empty = false);

  /// `accumulator` returns a variable that holds a reduction's identity, and `accumulate` adds one summand to
  /// it. The caller must test the summand's conditions.
  kernel::Variable accumulator(const Node& reduction, int width);
  void accumulate(const Node& reduction, const ops::Summand& summand, const kernel::Variable& total);
  /// Emits the whole reduction for one index of its result, as a serial loop.
  Val reduce(const Node& reduction, const Index& index, int width);

  /// Makes `at` return `known` for `value` from now on, at every index.
  void pin(const Value* value, Val known) { pinned_[value] = known; }
  /// Computes the result's element for this index of the root, and stores it.
  void store(const Index& index) { store_together({resolve(index)}); }
  /// An element of the result that is computed but not yet stored.
  struct Output {
    Dim offset;
    Val value;
  };
  /// The two halves of `store`, for a schedule that stores several elements at once.
  Output resolve(const Index& index);
  void store_together(const std::vector<Output>& outputs);

  /// `keep` makes `at` read `value` through `load` from now on. Where `load` returns nothing, the element is
  /// computed as usual.
  using Load = std::function<std::optional<Val>(const Index&)>;
  void keep(const Value* value, Load load);
  /// Allocates scratch memory that is private to the worker.
  Val scratch(DType dtype, const Dim& elements);

  /// Runs `body`, and declares that this task will later store the root's element at `index`. Reading an
  /// argument at that same offset then does not stop the result from overwriting the argument.
  void owning(const Index& index, FunctionRef<void()> body);

  Kernel finish() &&;

 private:
  struct Argument {
    Val pointer;
    std::size_t number;
    bool is_overwritable;
  };
  struct IndexOrder {
    bool operator()(const Index& a, const Index& b) const {
      return std::ranges::lexicographical_compare(a, b, DimOrder());
    }
  };

  Val compute(const Value* value, const Index& index);
  Val load(const Value* argument, const Index& index);
  Val move(const Node& node, const ops::Movement& movement, const Index& index);

  const Group& group_;
  kernel::Builder code_;
  std::unordered_map<const Value*, Argument> arguments_;
  Val result_;
  Val scratch_;
  Val scratch_stride_;
  Val worker_;
  Dim scratch_bytes_;
  std::vector<Dim> symbols_;
  std::optional<Dim> owned_offset_;
  IndexChecks index_checks_;
  /// One status for each node and extent. Workers may fail at the same time, and would mix their reports if
  /// one status stood for several extents.
  std::map<const Node*, std::map<Dim, std::int32_t, DimOrder>> index_statuses_;
  std::unordered_map<const Value*, Val> pinned_;
  std::unordered_map<const Value*, Load> custom_loads_;
  std::unordered_map<const Value*, std::map<Index, Val, IndexOrder>> computed_;
};

}  // namespace ingot::loops
