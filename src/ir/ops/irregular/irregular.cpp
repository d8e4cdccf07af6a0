#include "ir/ops/irregular/irregular.hpp"

#include <bit>

#include "ir/ops/operation_count.hpp"

namespace ingot::ops {

void Workspace::across(const Shape& shape, FunctionRef<void(const Index&)> body, int vectors) {
  const Dim count = product(shape);
  if (count == 0) return;
  if (code().has_thread_blocks())
    return for_each(count, [&](const Dim& step) { body(unflatten(step, shape)); });
  const auto useful =
      static_cast<unsigned>(std::clamp<std::int64_t>(count.range().high, 1, width() * std::int64_t{vectors}));
  code().vector_loop(count, static_cast<int>(std::bit_ceil(useful)),
                     [&](const Dim& step) { body(unflatten(step, shape)); });
}

Dim Irregular::work(const Types& operands, const TensorType& result) const {
  return operands[0].elements() + result.elements() * costly_steps;
}

}  // namespace ingot::ops
