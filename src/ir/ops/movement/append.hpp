// The operator that appends to a buffer with spare capacity, such as a KV cache.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Returns the first operand with the second written over it along `axis`, from `start` on. The result is
/// longer than the first operand only if the second does not fit. If the result reuses the first operand's
/// memory, only the new elements are written.
struct Append final : Define<Append, Movement> {
  static constexpr auto mnemonic = "append";
  std::int64_t axis;
  Dim start;

  explicit Append(std::int64_t axis = 0, Dim start = 0) : axis(axis), start(std::move(start)) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}, {"start", &start}}; }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
};

}  // namespace ingot::ops
