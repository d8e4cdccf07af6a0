// Specialization, the first step of every compile: copies a function with some of its input dims fixed. The
// copy's types are inferred again, so its shape arithmetic folds. With n = 4,
//
//   reshape(x: [n, 6], [2 * n, 3])   →   reshape(x: [4, 6], [8, 3])
#include "ir/ops/generators.hpp"
#include "ir/ops/training_hints.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::passes {
namespace {

/// Also turns named weights into plain constants, and drops the hints for training.
class Specializer final : public Copier {
 public:
  Specializer(graph::Builder& builder, ops::FreshSymbols& symbols, const std::map<std::string, Dim>& dims)
      : Copier(builder, symbols) {
    for (const auto& [name, value] : dims) replace(Dim::symbol(name), value);
  }

 private:
  Terms copy_node(const graph::Node& node, const Terms& operands) override {
    if (node.as<ops::TrainingHint>() != nullptr) return {operands[0]};
    const auto* constant = node.as<ops::Constant>();
    return constant != nullptr ? Terms{ops::constant(builder(), constant->value)}
                               : Copier::copy_node(node, operands);
  }
};

}  // namespace

graph::Function specialize(const graph::Function& function, const std::map<std::string, Dim>& dims) {
  graph::Function copy = copy_of<Specializer>(function, dims);
  split_random_keys(copy);
  return copy;
}

}  // namespace ingot::passes
