#include "ir/ops/generators.hpp"
#include "ir/ops/training_hints.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/copier.hpp"
#include "transform/simplify/random_keys.hpp"

namespace ingot::passes {
namespace {

/// A weight that is compiled is a constant like any other, and hints for training are dropped.
class Specializer final : public Copier {
 public:
  using Copier::Copier;

 private:
  Terms copy_node(const graph::Node& node, const Terms& operands) override {
    if (node.as<ops::TrainingHint>() != nullptr) return {operands[0]};
    const auto* constant = node.as<ops::Constant>();
    return constant != nullptr ? Terms{ops::constant(builder(), constant->value)}
                               : Copier::copy_node(node, operands);
  }
};

}  // namespace

graph::Function specialize(const graph::Function& function, const std::map<std::string, std::int64_t>& dims) {
  graph::Function copy;
  graph::Builder builder(*copy.body);
  ops::FreshSymbols symbols(copy);
  Specializer copier(builder, symbols);
  for (const auto& [name, value] : dims) copier.replace(Dim::symbol(name), value);
  copier.copy_function(function, copy);
  split_random_keys(copy);
  return copy;
}

}  // namespace ingot::passes
