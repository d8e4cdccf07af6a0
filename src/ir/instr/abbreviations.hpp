// Names for long size expressions: the common subexpressions in the formulas of an arena's offsets.
#pragma once

#include <map>
#include <set>

#include "ir/instr/ir.hpp"

namespace ingot::instr {

using Dims = std::set<Dim, DimOrder>;

/// Keeps dims short by replacing long ones with new symbols. Maxima of sums of maxima would otherwise grow
/// exponentially with the size of a program.
class Abbreviations {
 public:
  /// Returns `dim` if it is short, and otherwise a symbol that stands for it. `dim` must not be negative.
  Dim shorten(const Dim& dim);
  /// Returns the shortened maximum of `dims`, or 0 if there are none.
  Dim greatest(const Dims& dims);

  /// Returns a `Define` for each symbol, in dependency order.
  Block definitions() && { return std::move(definitions_); }

 private:
  Dim name(const Dim& dim);

  std::map<Dim, Dim, DimOrder> symbols_;
  Block definitions_;
};

/// Substitutes abbreviations back into dims. `change` is applied to the value of each definition first, for
/// example to evaluate it at given input dims.
class Expansion {
 public:
  Expansion(const Block& definitions, FunctionRef<Dim(const Dim&)> change);
  Dim operator()(const Dim& dim) const;

 private:
  std::map<std::string, Dim> values_;
};

}  // namespace ingot::instr
