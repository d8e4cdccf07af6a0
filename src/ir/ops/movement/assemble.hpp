#pragma once

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

/// A `concat` that is in no kernel: the kernels that make its parts store them in their places.
struct Assemble final : Define<Assemble, Movement> {
  static constexpr auto mnemonic = "assemble";
  std::int64_t axis;

  explicit Assemble(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override { return Concat(axis).infer(operands); }
  std::vector<Source> sources(const Index& index, const Site& site) const override {
    return Concat(axis).sources(index, site);
  }
};

}  // namespace ingot::ops
