// Operators without operands, and the symbolic values that small integer tensors carry.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// What the source of a model says about a weight. Only training reads this.
namespace role {
/// The weight is a parameter of the model.
inline constexpr std::string_view parameter = "parameter";
/// The weight is not a parameter. A PyTorch buffer is an example.
inline constexpr std::string_view frozen = "frozen";
/// An exporter computed the weight from parameters.
inline constexpr std::string_view folded = "folded";
/// An exporter may have replaced several parameters with this one weight.
inline constexpr std::string_view merged = "merged";
}  // namespace role

/// A constant tensor. `element` works only for a splat, whose elements are all equal. Any other constant is
/// read from memory.
struct Constant final : Define<Constant, Generator> {
  static constexpr auto mnemonic = "constant";
  Tensor value;
  /// The name by which training finds a weight, or empty. A named weight is not folded until `specialize`
  /// drops the name.
  std::string weight;
  /// One of the names in `ops::role`, or empty if the source does not say.
  std::string role;

  explicit Constant(Tensor value = {}, std::string weight = {}, std::string_view role = {})
      : value(std::move(value)), weight(std::move(weight)), role(this->weight.empty() ? "" : role) {}
  std::vector<Attribute> attributes() override {
    return {{"value", &value}, {"weight", &weight, weight.empty()}, {"role", &role, role.empty()}};
  }
  Types infer(Inference& operands) const override;
  Val element(kernel::Builder& code, const Index& index) const override;
};

/// A small integer tensor whose elements are dims, in row-major order.
struct Dims final : Define<Dims, Generator> {
  static constexpr auto mnemonic = "dims";
  DType dtype;
  Integers shape;
  std::vector<Dim> values;

  explicit Dims(DType dtype = DType::i64, Integers shape = {}, std::vector<Dim> values = {})
      : dtype(dtype), shape(std::move(shape)), values(std::move(values)) {}
  std::vector<Attribute> attributes() override {
    return {{"dtype", &dtype}, {"shape", &shape}, {"values", &values}};
  }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Val element(kernel::Builder& code, const Index& index) const override;
};

/// The i64 vector 0, 1, ..., extent - 1.
struct Iota final : Define<Iota, Generator> {
  static constexpr auto mnemonic = "iota";
  Dim extent;

  explicit Iota(Dim extent = 0) : extent(std::move(extent)) {}
  std::vector<Attribute> attributes() override { return {{"extent", &extent}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Val element(kernel::Builder& code, const Index& index) const override;
};

Term constant(graph::Builder& builder, Tensor value);
Term dims(graph::Builder& builder, const TensorType& type, std::vector<Dim> values);
Term iota(graph::Builder& builder, Dim extent);

/// A scalar of the same dtype as `like`.
Term scalar_like(Term like, double value);

/// Returns a constant's tensor, or null if the term is not a constant or is a named weight.
const Tensor* constant_value(Term term);
/// Returns the value of every element, if the term is a constant splat.
std::optional<double> splat_value(Term term);

/// Whether a tensor of this shape can carry symbolic values.
bool is_small(const Shape& shape);
/// The elements of a small integer or boolean tensor, if they are known as dims.
std::optional<std::vector<Dim>> symbolic_values(Term term);
std::optional<std::vector<std::vector<Dim>>> symbolic_values(const Terms& terms);
/// Whether a dim is provably representable in an integer or boolean dtype.
bool fits(const Dim& value, DType dtype);

}  // namespace ingot::ops
