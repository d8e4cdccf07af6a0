// Proves that an input's axis of extent 1 may be broadcast before the model runs, rather than where the model
// broadcasts it.
//
// Most operators treat the positions along most axes independently, and there it makes no difference whether
// they repeat their operand or their result. Every other use of a dim is *observed*: a reduction's axis, an
// argument of a slice, the shape of an output. Broadcasting early changes nothing if it changes no observed
// dim.
#pragma once

#include <set>

#include "frontend/onnx/dim_names/solver.hpp"

namespace ingot::onnx {

class StretchProof {
 public:
  /// `function` has a symbol for each axis of its inputs.
  StretchProof(const graph::Function& function, const DimSolver& solver);

  /// Those of `symbols`, which are to share one value, that a call may give as 1 in any combination. It is
  /// never all of them unless `may_be_all`.
  std::vector<Dim> stretchable(std::vector<Dim> symbols, bool may_be_all) const;

 private:
  void observe(const Dim& dim);
  void observe_all(const graph::Node& node);
  void observe_broadcast(const graph::Node& node);
  void observe_uses(const graph::Node& node);
  /// Whether every observed dim is the same if `ones` are 1 as if they equal the rest of `symbols`.
  bool goes_unobserved(const std::vector<Dim>& ones, const std::vector<Dim>& symbols) const;

  const DimSolver& solver_;
  std::set<Dim, DimOrder> observed_;
};

}  // namespace ingot::onnx
