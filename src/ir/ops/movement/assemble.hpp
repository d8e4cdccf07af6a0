// Concatenation without a copy.
#pragma once

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

/// A `concat` that needs no kernel: the kernels that produce its operands store them directly into the
/// result. In a loop that appends to a carried tensor (resizing.hpp), the first operand is in place already,
/// and the others are copied behind it.
struct Assemble final : Define<Assemble, Movement> {
  static constexpr auto mnemonic = "assemble";
  std::int64_t axis;

  explicit Assemble(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override { return Concat(axis).infer(operands); }
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override {
    return Concat(axis).sources(index, context);
  }
};

}  // namespace ingot::ops
