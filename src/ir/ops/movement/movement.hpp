// The basic data movements: reshape, transpose, broadcast, slice, pad, concat, and the packing of matrices
// into panels. Axes are never negative.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

struct Reshape final : Define<Reshape, Rearrangement> {
  static constexpr auto mnemonic = "reshape";
  Shape shape;

  explicit Reshape(Shape shape = {}) : shape(std::move(shape)) {}
  std::vector<Attribute> attributes() override { return {{"shape", &shape}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Index destination(const Index& index, const Shape& operand) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Axis `i` of the result is axis `permutation[i]` of the operand.
struct Transpose final : Define<Transpose, Rearrangement> {
  static constexpr auto mnemonic = "transpose";
  Integers permutation;

  explicit Transpose(Integers permutation = {}) : permutation(std::move(permutation)) {}
  std::vector<Attribute> attributes() override { return {{"permutation", &permutation}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Index destination(const Index& index, const Shape& operand) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Adds leading axes, and repeats the operand along its axes of extent 1.
struct Broadcast final : Define<Broadcast, Movement> {
  static constexpr auto mnemonic = "broadcast";
  Shape shape;

  explicit Broadcast(Shape shape = {}) : shape(std::move(shape)) {}
  std::vector<Attribute> attributes() override { return {{"shape", &shape}}; }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// A strided slice. Along each axis, `y[i] = x[start + i * step]`, and `shape` is the result's shape.
struct Slice final : Define<Slice, Movement> {
  static constexpr auto mnemonic = "slice";
  Index starts;
  Index steps;
  Shape shape;

  explicit Slice(Index starts = {}, Index steps = {}, Shape shape = {})
      : starts(std::move(starts)), steps(std::move(steps)), shape(std::move(shape)) {}
  std::vector<Attribute> attributes() override {
    return {{"starts", &starts}, {"steps", &steps}, {"shape", &shape}};
  }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Surrounds the first operand with the second, a scalar. Negative amounts crop.
struct Pad final : Define<Pad, Movement> {
  static constexpr auto mnemonic = "pad";
  Shape before;
  Shape after;

  explicit Pad(Shape before = {}, Shape after = {}) : before(std::move(before)), after(std::move(after)) {}
  std::vector<Attribute> attributes() override { return {{"before", &before}, {"after", &after}}; }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

struct Concat final : Define<Concat, Movement> {
  static constexpr auto mnemonic = "concat";
  std::int64_t axis;

  explicit Concat(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Undoes `pack`: [panels, ..., width] becomes [..., columns]. A contraction reads its second operand through
/// this, and so knows how that is laid out. It never folds, since folding would undo the packing.
struct Unpack final : Define<Unpack, Movement> {
  static constexpr auto mnemonic = "unpack";
  Dim columns;
  std::int64_t groups;
  std::int64_t interleave;

  explicit Unpack(Dim columns = 0, std::int64_t groups = 1, std::int64_t interleave = 1)
      : columns(std::move(columns)), groups(groups), interleave(interleave) {}
  std::vector<Attribute> attributes() override {
    return {{"columns", &columns}, {"groups", &groups}, {"interleave", &interleave, interleave == 1}};
  }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& /*builder*/, const Terms& /*operands*/,
            const TensorType& /*result*/) const override {
    return {};
  }
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;
};

Term reshape(Term x, Shape shape);
Term transpose(Term x, Integers permutation);
Term broadcast(Term x, Shape shape);
Term slice(Term x, Index starts, Index steps, Shape shape);
/// Slices along one axis only.
Term slice(Term x, std::int64_t axis, const Dim& start, const Dim& count, const Dim& step = 1);
Term pad(Term x, Shape before, Shape after, Term fill);
Term concat(const Terms& parts, std::int64_t axis);

/// Adds leading axes of extent 1.
Term with_rank(Term x, std::int64_t rank);
/// Reshapes one axis into the axes `dims`. If there are none, the axis must have extent 1, and is dropped.
Term reshape_axis(Term x, std::int64_t axis, const Shape& dims);
/// Returns `x[position]`, which lacks the first axis.
Term take_row(Term x, const Dim& position);
/// Moves one axis and keeps the order of the rest.
Term move_axis(Term x, std::int64_t from, std::int64_t to);
Term reversed(Term x, std::int64_t axis);
/// Pads `x` with zeros along `axis`, so that it begins at `start` in an axis of `extent` elements. Elements
/// that fall outside are cropped.
Term placed(Term x, std::int64_t axis, const Dim& start, const Dim& extent);
/// Inserts `step - 1` zeros after each element along `axis`.
Term zero_stuffed(Term x, std::int64_t axis, std::int64_t step);

/// Packs a matrix for a GEMM kernel: splits the last axis into panels of `width` columns, and makes the
/// panels the first axis. For example, [k, 20] with a width of 8 becomes [3, k, 8].
///
/// The columns form `groups` equal groups. Each group starts a new panel, and its last panel is padded with
/// zeros. Every `interleave` rows are merged into one row, in which the elements of a column are adjacent.
Term pack(Term x, std::int64_t width, std::int64_t groups, std::int64_t interleave = 1);

}  // namespace ingot::ops
