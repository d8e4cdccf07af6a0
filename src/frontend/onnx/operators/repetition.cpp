#include "frontend/onnx/operators/repetition.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {

Term row_at(Term x, const Dim& turn) {
  const Shape row = part(x.shape(), 1, x.rank());
  return x.dim(0) == 0 ? formulas::zeros(x.builder(), x.dtype(), row)
                       : ops::reshape(ops::slice(x, 0, turn, 1), row);
}

Term reversed_rows(Term x) { return ops::slice(x, 0, x.dim(0) - 1, x.dim(0), -1); }

Terms repeat(Node& node, const Dim& count, const Terms& initial, std::size_t stacked,
             FunctionRef<Terms(const Dim&, const Terms&)> body) {
  const auto rest = [](const Terms& terms) { return part(terms, 1, terms.size()); };
  const Term always = ops::scalar_of(node.builder(), 1, DType::boolean);
  return rest(ops::loop(
      node.symbols(), count, joined({always}, initial),
      [&](const Dim& turn, const Terms& carried) { return joined({carried[0]}, body(turn, rest(carried))); },
      stacked));
}

}  // namespace ingot::onnx
