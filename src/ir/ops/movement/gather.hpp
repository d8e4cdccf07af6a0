// The gather operators: movements whose index maps read a second operand, of i32 or i64 positions. A position
// that is out of range is a run-time error.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

class Gathering : public Movement {
 public:
  /// Whether a negative position counts from the end, as in NumPy and ONNX. Otherwise it is out of range.
  bool wraps = true;

  std::vector<Attribute> attributes() override { return {{"wraps", &wraps, wraps}}; }
};

/// Selects slices along `axis`, as `numpy.take` does. The positions' axes replace `axis` in the result.
struct Gather final : Define<Gather, Gathering> {
  static constexpr auto mnemonic = "gather";
  std::int64_t axis;

  explicit Gather(std::int64_t axis = 0, bool wraps = true) : axis(axis) { this->wraps = wraps; }
  std::vector<Attribute> attributes() override { return joined({{"axis", &axis}}, Gathering::attributes()); }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Selects elements, as ONNX's GatherElements does. The result has the positions' shape. For example, along
/// axis 1, `y[i, j] = x[i, positions[i, j]]`.
struct GatherAlong final : Define<GatherAlong, Gathering> {
  static constexpr auto mnemonic = "gather_along";
  std::int64_t axis;

  explicit GatherAlong(std::int64_t axis = 0, bool wraps = true) : axis(axis) { this->wraps = wraps; }
  std::vector<Attribute> attributes() override { return joined({{"axis", &axis}}, Gathering::attributes()); }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Selects by coordinates, as ONNX's GatherND does. Both operands start with the same `batch_axes` axes. The
/// positions' last axis holds coordinates along the data's next axes.
struct GatherPoints final : Define<GatherPoints, Gathering> {
  static constexpr auto mnemonic = "gather_points";
  std::int64_t batch_axes;

  explicit GatherPoints(std::int64_t batch_axes = 0, bool wraps = true) : batch_axes(batch_axes) {
    this->wraps = wraps;
  }
  std::vector<Attribute> attributes() override {
    return joined({{"batch_axes", &batch_axes}}, Gathering::attributes());
  }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
};

Term gather(Term x, Term positions, std::int64_t axis, bool wraps = true);
Term gather_along(Term x, Term positions, std::int64_t axis, bool wraps = true);
Term gather_points(Term x, Term positions, std::int64_t batch_axes, bool wraps = true);

}  // namespace ingot::ops
