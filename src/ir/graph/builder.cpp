#include "ir/graph/builder.hpp"

#include "support/scoped_value.hpp"
#include "support/stopping.hpp"

namespace ingot::graph {

Terms Term::operands() const { return builder_->terms(value_->producer()->operands()); }

Terms Builder::terms(const std::vector<Value*>& values) {
  return mapped(values, [&](Value* value) { return term(value); });
}

std::vector<TensorType> Builder::infer(const Operator& op, const Terms& operands, const Regions& regions) {
  check_stop();
  Inference inference(op, mapped(operands, [](Term operand) { return operand.type(); }), regions);
  std::vector<TensorType> results = op.infer(inference);
  for (const TensorType& result : results) {
    inference.expect(result.rank() <= highest_rank, "the result has too many axes");
    for (const Dim& dim : result.shape) inference.require_at_most(0, dim, "a dim of the result is negative");
    result.bytes();  // throws if it overflows
  }
  for (const Requirement& requirement : inference.requirements()) add_requirement(requirement);
  return results;
}

Node& Builder::append(Op op, const Terms& operands, const std::vector<TensorType>& results, Regions regions) {
  Node& node =
      block_->insert(before_, std::move(op), mapped(operands, [](Term term) { return term.value(); }),
                     results, std::move(regions));
  node.origins = origins;
  return node;
}

Term Builder::add(const Op& op, const Terms& operands) {
  const std::vector<TensorType> results = infer(*op, operands, {});
  if (const Term folded = op->fold(*this, operands, results.at(0))) {
    invariant(folded.type() == results[0], "folding changes a type");
    return folded;
  }
  return term(append(op, operands, results, {}).result());
}

Node& Builder::insert(Op op, const Terms& operands, Regions regions) {
  const std::vector<TensorType> results = infer(*op, operands, regions);
  return append(std::move(op), operands, results, std::move(regions));
}

std::unique_ptr<Block> Builder::region(const std::vector<TensorType>& arguments,
                                       FunctionRef<Terms(const Terms&)> body) {
  if (depth_ == deepest_nesting) fail("regions nest more than {} deep", deepest_nesting);
  auto block = std::make_unique<Block>();
  for (const TensorType& type : arguments) block->add_argument(type);

  const ScopedValue inside(block_, block.get());
  const ScopedValue at_end(before_, block->nodes().end());
  const ScopedValue deeper(depth_, depth_ + 1);
  yield(body(terms(block->arguments())));
  return block;
}

void Builder::yield(const Terms& results) {
  append(std::make_shared<const Yield>(), results, {}, {}).origins = {};
}

void Builder::add_requirement(Requirement requirement) {
  if (!origins.empty())
    requirement.message = fmt::format("node {}: {}", quote(origins[0]), requirement.message);
  block_->require(requirement);
}

void Builder::require_equal(const Dim& left, const Dim& right, const std::string& otherwise) {
  const Proof proof = prove_equal(left, right);
  if (proof == Proof::no) throw Error(otherwise);
  if (proof == Proof::unknown) add_requirement({Requirement::Kind::zero, left - right, otherwise});
}

void Builder::require_at_most(const Dim& left, const Dim& right, const std::string& otherwise) {
  const Proof proof = prove_at_most(left, right);
  if (proof == Proof::no) throw Error(otherwise);
  if (proof == Proof::unknown) add_requirement({Requirement::Kind::nonnegative, right - left, otherwise});
}

}  // namespace ingot::graph
