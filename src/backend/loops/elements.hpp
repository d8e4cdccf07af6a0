// The load and store callbacks of a fused group. A schedule decides which elements to compute, and in what
// order; this turns "the element of this value at this index" into code, by inlining the value's producers.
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
  /// Whether a negative one counts from the end.
  bool wraps;
};

/// By the status with which a kernel fails them.
using IndexChecks = std::map<std::int32_t, IndexUse>;

/// A group as loops. The parameters are its arguments, its result, all workers' scratch memory, `symbols`,
/// the bytes of scratch memory that each worker has, and the number of this worker.
struct Kernel {
  kernel::Function function;
  std::vector<Dim> symbols;
  Dim tasks;
  /// For each worker.
  Dim scratch_bytes;
  /// Roughly, the arithmetic operations of all tasks.
  Dim work;
  /// The arguments whose memory the result may take.
  std::vector<std::size_t> overwritable;
  IndexChecks index_checks;
};

/// The nodes of one kernel, with one result, and how its arguments and its result lie in memory.
class Group {
 public:
  /// `layouts` are those of the arguments and then of the result, in buffers that a GPU has aligned. Any that
  /// it leaves out fill their buffers.
  explicit Group(const graph::Block& body, std::vector<ops::StridedView> layouts = {},
                 kernel::Processor processor = kernel::Processor::cpu);

  const graph::Block& body() const { return body_; }
  const Value* result() const { return body_.results().front(); }
  kernel::Processor processor() const { return processor_; }
  const std::vector<Dim>& strides(std::size_t argument) const { return layouts_[argument].strides; }
  const std::vector<Dim>& result_strides() const { return layouts_.back().strides; }
  /// Where an argument, or after those the result, starts in its buffer.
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
  std::vector<const Node*> anchors_;
  std::vector<const Node*> rearrangements_;
};

class Elements {
 public:
  /// A schedule may use `more_symbols` of the call besides those of the group.
  explicit Elements(const Group& group, const std::vector<Dim>& more_symbols = {});

  kernel::Builder& code() { return code_; }
  const Group& group() const { return group_; }

  Val at(const Value* value, const Index& index);
  /// The memory of an argument, and where an element is in it.
  Val pointer(const Value* argument);
  Dim offset(const Value* argument, const Index& index) const;
  /// Whether the result turns out to have the memory of an argument.
  Val overwrites(const Value* argument) const {
    return convert(arguments_.at(argument).pointer, DType::i64) == convert(result_, DType::i64);
  }
  Val result_pointer() const { return result_; }
  /// An integer as a checked position among `extent`. With `skips_empty`, the caller touches no element if
  /// `extent` is 0, so a GPU's thread can go on after that failure too.
  Dim position(const IndexUse& use, Val given, const Dim& extent, bool skips_empty = false);

  /// A register that starts as the identity of a reduction, and a step of that. The caller sees to the
  /// summand's conditions.
  kernel::Variable accumulator(const Node& reduction, int width);
  void accumulate(const Node& reduction, const ops::Summand& summand, const kernel::Variable& total);
  /// All the steps, one after another.
  Val reduce(const Node& reduction, const Index& index, int width);

  /// From now on `value` is `known`, whatever index it is asked at.
  void pin(const Value* value, Val known) { pinned_[value] = known; }
  /// Computes the result's element for this index of the root, and stores it.
  void store(const Index& index);

  /// From now on the elements of `value` come from `load`, as far as it has them.
  using Load = std::function<std::optional<Val>(const Index&)>;
  void keep(const Value* value, Load load);
  /// New memory that only this task uses.
  Val scratch(DType dtype, const Dim& elements);

  /// Runs `body`, which may read the root's element at `index`, a later store of this task, in place.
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
  /// Workers may fail at once, and would mix their reports if one status stood for several extents.
  std::map<const Node*, std::map<Dim, std::int32_t, DimOrder>> index_statuses_;
  std::unordered_map<const Value*, Val> pinned_;
  std::unordered_map<const Value*, Load> kept_;
  std::unordered_map<const Value*, std::map<Index, Val, IndexOrder>> computed_;
};

/// How many accesses of `body`, built for a kernel that is then thrown away, are not of whole vectors.
int count_scattered(const Group& group, FunctionRef<void(Elements&)> body);

}  // namespace ingot::loops
