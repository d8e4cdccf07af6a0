// Operators that hold regions or define symbols.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Runs its first region if its boolean scalar is true, and otherwise its second.
struct If final : Define<If> {
  static constexpr auto mnemonic = "if";
  /// In order, the result dims that are not one expression of outer symbols in both regions.
  std::vector<Dim> joins;

  explicit If(std::vector<Dim> joins = {}) : joins(std::move(joins)) {}
  std::vector<Attribute> attributes() override { return {{"joins", &joins}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joins; }
  bool takes_objects() const override { return true; }
};

/// Carries its operands through its region, whose results are the next turn's arguments, for `count` turns or
/// until the first of them, a boolean scalar, is false. The results are the values after the last turn. Any
/// further results of the region are stacked: each gives a result with a row for every turn.
struct Loop final : Define<Loop> {
  static constexpr auto mnemonic = "loop";
  Dim count;
  /// The symbol that numbers the turns, from 0.
  Dim turn;
  /// In order, the argument dims that change between turns. Afterwards they keep their last values.
  std::vector<Dim> joins;

  /// If anything is stacked: the number of turns taken and then, in order, the rows' dims that only the
  /// region can tell. Those must be the same on every turn, and are 0 if there is none.
  std::vector<Dim> stacks;

  explicit Loop(Dim count = 0, Dim turn = 0, std::vector<Dim> joins = {}, std::vector<Dim> stacks = {})
      : count(std::move(count)), turn(std::move(turn)), joins(std::move(joins)), stacks(std::move(stacks)) {}
  std::vector<Attribute> attributes() override {
    return {{"count", &count}, {"turn", &turn}, {"joins", &joins}, {"stacks", &stacks}};
  }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joined(joins, stacks); }
  std::vector<Dim> region_symbols() const override { return {turn}; }
  bool takes_objects() const override { return true; }
};

/// Hands a type rule the fresh symbols that an attribute lists, in order.
class ListedSymbols {
 public:
  ListedSymbols(const Inference& operands, const std::vector<Dim>& symbols)
      : operands_(operands), symbols_(symbols) {}

  Dim operator()() const;
  void expect_all_used() const;

 private:
  const Inference& operands_;
  const std::vector<Dim>& symbols_;
  mutable std::size_t used_ = 0;
};

/// The results of regions of which one runs, with `fresh()` for each dim on which they disagree.
Types join_branches(const std::vector<const graph::Block*>& regions, FunctionRef<Dim()> fresh);

inline constexpr auto uneven_rows = "a loop stacks values whose shape changes between turns";

/// Whether a loop with this region takes all its turns, or none.
bool never_breaks(const graph::Block& body);

/// Gives a symbol the value of an i64 scalar, which must be in the symbol's range. It has no results.
struct ReadDim final : Define<ReadDim> {
  static constexpr auto mnemonic = "read_dim";
  Dim symbol;

  explicit ReadDim(Dim symbol = 0) : symbol(std::move(symbol)) {}
  std::vector<Attribute> attributes() override { return {{"symbol", &symbol}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return {symbol}; }
};

/// One kernel. Its region takes the operands as arguments, uses no other outer value, and has one result.
struct Fused final : Define<Fused> {
  static constexpr auto mnemonic = "fused";

  Types infer(Inference& operands) const override;
  bool is_isolated() const override { return true; }
};

/// The names of the operators that do a `fused` node's work.
std::vector<std::string> operators_in(const graph::Node& fused);

/// Names the symbols that are defined at run time. Use one for a whole function.
class FreshSymbols {
 public:
  explicit FreshSymbols(const graph::Function& function) : function_(function) {}

  Dim next(std::int64_t low = dim_range.low, const Dim& high = dim_range.high);

  /// Counts a region that is built again. Nested ones multiply, so past a limit this is an error.
  void count_rebuild();

 private:
  const graph::Function& function_;
  int count_ = 0;
  int rebuilds_ = 0;
};

/// Makes a run fail with `otherwise` unless a boolean scalar is true.
void guard(FreshSymbols& symbols, Term condition, const std::string& otherwise);

/// Builds only the branch that is taken, if that is known. Exporters write branches that make sense only for
/// the shapes that lead to them, so where one is ill-typed, the other is built alone, behind a guard. So is
/// the first, where they differ in rank.
Terms branch(FreshSymbols& symbols, Term condition, FunctionRef<Terms()> if_true,
             FunctionRef<Terms()> if_false);

/// `initial` starts with the condition. `body` takes the turn and the carried values, and returns those for
/// the next turn and then `stacked` more. It is built again whenever its results show that another dim
/// changes.
Terms loop(FreshSymbols& symbols, const Dim& count, const Terms& initial,
           FunctionRef<Terms(const Dim&, const Terms&)> body, std::size_t stacked = 0);

/// The elements of an integer tensor of constant shape: its symbolic values if it has them, and otherwise
/// fresh symbols in `range` that are read at run time.
std::vector<Dim> read_dims(FreshSymbols& symbols, Term x, Range range = {});

}  // namespace ingot::ops
