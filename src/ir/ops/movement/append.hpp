#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The first operand with the second written over it along an axis, from `start` on. The result is longer
/// only if the first operand has no room. Where it has that operand's memory, nothing else is written.
struct Append final : Define<Append, Movement> {
  static constexpr auto mnemonic = "append";
  std::int64_t axis;
  Dim start;

  explicit Append(std::int64_t axis = 0, Dim start = 0) : axis(axis), start(std::move(start)) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}, {"start", &start}}; }
  Types infer(Inference& operands) const override;
  std::vector<Source> sources(const Index& index, const Site& site) const override;
};

}  // namespace ingot::ops
