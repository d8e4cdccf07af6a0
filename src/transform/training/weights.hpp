// Lists and replaces a function's weights. A weight is a named constant; several constants may be the same
// weight.
#pragma once

#include <map>

#include "ir/ops/generators.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::training {

using Weights = std::map<std::string, Tensor>;

void for_each_weight(const graph::Function& function,
                     FunctionRef<void(const graph::Node&, const ops::Constant&)> visit);

Weights weights_of(const graph::Function& function);

/// Returns the role of each weight. If its constants disagree, the last role that is not empty counts.
std::map<std::string, std::string> roles_of(const graph::Function& function);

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
