// Lists and replaces a function's weights. A weight is a named constant; several constants may be the same
// weight.
#pragma once

#include <map>
#include <set>

#include "transform/rewrite/copier.hpp"

namespace ingot::training {

using Weights = std::map<std::string, Tensor>;

Weights weights_of(const graph::Function& function);

/// Returns the weights that are not trainable parameters: frozen ones, and a batch norm's mean and variance.
std::set<std::string> fixed_weights_of(const graph::Function& function);

/// Returns "x" for an output named "x.next", which is the next value of `x`. Returns "" for any other output.
std::string changed_by(const std::string& output);

/// Returns a copy in which the named weights have new values of the same types. A named input becomes a
/// weight.
graph::Function with_weights(const graph::Function& function, const Weights& weights);

/// Copies blocks, and substitutes a term for each weight that is named in `replacements`.
class WeightReplacer : public passes::Copier {
 public:
  using Copier::Copier;

  std::map<std::string, graph::Term> replacements;

 protected:
  graph::Terms copy_node(const graph::Node& node, const graph::Terms& operands) override;
};

}  // namespace ingot::training
