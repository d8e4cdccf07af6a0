#pragma once

#include <map>
#include <set>

#include "ir/instr/ir.hpp"

namespace ingot::instr {

using Dims = std::set<Dim, DimOrder>;

/// Keeps dims short, by giving the long ones symbols. Maxima of sums of maxima would otherwise grow
/// exponentially with a program.
class Abbreviations {
 public:
  /// `dim`, which is never negative, or a symbol that stands for it.
  Dim shorten(const Dim& dim);
  /// The same for the greatest of some, or 0.
  Dim greatest(const Dims& dims);

  /// A `Define` for each symbol, in an order in which they can run.
  Block definitions() && { return std::move(definitions_); }

 private:
  Dim name(const Dim& dim);

  std::map<Dim, Dim, DimOrder> symbols_;
  Block definitions_;
};

/// What the symbols of some definitions become when a change is made to each value.
class Expansion {
 public:
  Expansion(const Block& definitions, FunctionRef<Dim(const Dim&)> change);
  Dim operator()(const Dim& dim) const;

 private:
  std::map<std::string, Dim> values_;
};

}  // namespace ingot::instr
