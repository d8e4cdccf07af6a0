// A weight is a constant with a name. Several constants may be the same weight.
#pragma once

#include <map>
#include <set>

#include "transform/rewrite/copier.hpp"

namespace ingot::training {

using Weights = std::map<std::string, Tensor>;

Weights weights_of(const graph::Function& function);

/// The weights that are no parameters: frozen ones, and the mean and variance of a batch norm.
std::set<std::string> fixed_weights_of(const graph::Function& function);

/// An output named `x.next` is the next value of `x`. This gives that `x`, and nothing for any other output.
std::string changed_by(const std::string& output);

/// Gives weights other values of their types. An input that is named becomes a weight.
graph::Function with_weights(const graph::Function& function, const Weights& weights);

/// Copies blocks with terms in the place of some weights.
class WeightReplacer : public passes::Copier {
 public:
  using Copier::Copier;

  std::map<std::string, graph::Term> replacements;

 protected:
  graph::Terms copy_node(const graph::Node& node, const graph::Terms& operands) override;
};

}  // namespace ingot::training
