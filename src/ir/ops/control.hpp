// Control flow (`if`, `loop`), fused kernels and `read_dim`: the operators that own regions or define
// symbols.
//
// A *join* is a fresh symbol for a dim that depends on the path taken, like an SSA phi for shapes. For
// example, an `if` whose branches return f32[n, 4] and f32[3, 4] has the type f32[s0, 4], and the join s0.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Runs its first region if its boolean scalar is true, and otherwise its second.
struct If final : Define<If> {
  static constexpr auto mnemonic = "if";
  /// One symbol, in order, for each result dim that is not the same expression of outer symbols in both
  /// regions.
  std::vector<Dim> joins;

  explicit If(std::vector<Dim> joins = {}) : joins(std::move(joins)) {}
  std::vector<Attribute> attributes() override { return {{"joins", &joins}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joins; }
  bool takes_objects() const override { return true; }
};

/// Runs its region `count` times, or until the first loop-carried value, a boolean scalar, is false. The
/// operands are the initial loop-carried values, and the region's results are the next iteration's arguments.
/// The node's results are the values after the last iteration. Any further results of the region are stacked
/// (ONNX's scan outputs): each becomes a result with one row per iteration.
struct Loop final : Define<Loop> {
  static constexpr auto mnemonic = "loop";
  Dim count;
  /// The induction variable: a symbol that numbers the iterations from 0. Its attribute is named `turn`.
  Dim counter;
  /// One symbol, in order, for each argument dim that changes between iterations. After the loop, each keeps
  /// its last value.
  std::vector<Dim> joins;

  /// The symbols of the stacked results, if there are any: the trip count and then, in order, the rows' dims
  /// that are known only inside the region. Those dims must be equal in all iterations, and are 0 if the loop
  /// never runs.
  std::vector<Dim> stacks;

  explicit Loop(Dim count = 0, Dim counter = 0, std::vector<Dim> joins = {}, std::vector<Dim> stacks = {})
      : count(std::move(count)),
        counter(std::move(counter)),
        joins(std::move(joins)),
        stacks(std::move(stacks)) {}
  std::vector<Attribute> attributes() override {
    return {{"count", &count}, {"turn", &counter}, {"joins", &joins}, {"stacks", &stacks}};
  }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joined(joins, stacks); }
  std::vector<Dim> region_symbols() const override { return {counter}; }
  bool takes_objects() const override { return true; }
};

/// A source of fresh symbols, which returns the next one on each call.
using FreshDim = FunctionRef<Dim()>;

/// Runs a type rule whose fresh symbols are the ones that an attribute lists. The rule gets them in order,
/// and must use them all.
Types with_listed_symbols(const Inference& operands, const std::vector<Dim>& symbols,
                          FunctionRef<Types(FreshDim)> rule);

/// Returns the result types of alternative regions, with `fresh()` for each dim on which they disagree.
Types join_branches(const std::vector<const graph::Block*>& regions, FreshDim fresh);

inline constexpr auto uneven_rows = "a loop stacks values whose shape changes between iterations";

/// Whether a loop with this body has no early exit, so that it runs either all its iterations or none.
bool never_breaks(const graph::Block& body);

/// Binds a symbol to the value of an i64 scalar, which must be in the symbol's range. The node has no
/// results.
struct ReadDim final : Define<ReadDim> {
  static constexpr auto mnemonic = "read_dim";
  Dim symbol;

  explicit ReadDim(Dim symbol = 0) : symbol(std::move(symbol)) {}
  std::vector<Attribute> attributes() override { return {{"symbol", &symbol}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return {symbol}; }
};

/// A group of nodes that becomes one kernel. The region takes the operands as arguments, uses no other outer
/// value, and has one result.
struct Fused final : Define<Fused> {
  static constexpr auto mnemonic = "fused";

  Types infer(Inference& operands) const override;
  bool is_isolated() const override { return true; }
};

/// The names of the operators that do a `fused` node's work.
std::vector<std::string> operators_in(const graph::Node& fused);

/// Generates unique names for symbols that are defined at run time. Use one generator for a whole function.
class FreshSymbols {
 public:
  explicit FreshSymbols(const graph::Function& function) : function_(function) {}

  Dim next(std::int64_t low = dim_range.low, const Dim& high = dim_range.high);

  /// Records that a region is built again. Rebuilds of nested regions multiply, so this throws past a limit.
  void count_rebuild();

 private:
  const graph::Function& function_;
  int count_ = 0;
  int rebuilds_ = 0;
};

/// Makes a run fail with `otherwise` unless a boolean scalar is true.
void guard(FreshSymbols& symbols, Term condition, const std::string& otherwise);

/// Adds an `if` of two regions, with a fresh symbol for each dim on which their results disagree.
Terms add_if(FreshSymbols& symbols, Term condition, std::unique_ptr<graph::Block> if_true,
             std::unique_ptr<graph::Block> if_false);

/// Builds an `if`, or only the branch that is taken if the condition is constant. Exporters write branches
/// that are valid only for the shapes that lead to them. So if one branch is ill-typed, the other is built
/// alone, behind a `guard`. If their results differ in rank, the first is built alone, in the same way.
Terms branch(FreshSymbols& symbols, Term condition, FunctionRef<Terms()> if_true,
             FunctionRef<Terms()> if_false);

/// Builds a `loop`. `initial` starts with the condition. `body` takes the iteration number and the
/// loop-carried values, and returns their next values and then `stacked` more. The carried types are found by
/// fixed-point iteration with widening: `body` is called again whenever its results show that another dim
/// changes.
Terms loop(FreshSymbols& symbols, const Dim& count, const Terms& initial,
           FunctionRef<Terms(const Dim&, const Terms&)> body, std::size_t stacked = 0);

/// Returns the elements of an integer tensor of constant shape as dims: its symbolic values if it has them,
/// and otherwise fresh symbols, with this range and typical size, that are read at run time.
std::vector<Dim> read_dims(FreshSymbols& symbols, Term x, Range range = {},
                           std::optional<std::int64_t> typical = {});

}  // namespace ingot::ops
