#include "ir/graph/operator.hpp"

#include <bit>

#include "ir/graph/builder.hpp"

namespace ingot::graph {

Inference::Inference(const Operator& op, std::vector<TensorType> operands, const Regions& regions)
    : name_(op.name()), operands_(std::move(operands)) {
  for (const auto& region : regions) regions_.push_back(region.get());
  expect(op.takes_objects() || std::ranges::all_of(operands_, &ValueType::is_tensor), "takes only tensors");
}

std::string Inference::describe(std::string_view problem) const {
  // A node may have thousands of operands, and a requirement with its own message for each.
  constexpr std::size_t most_listed = 16;
  const std::span listed(operands_.data(), std::min(operands_.size(), most_listed));
  const std::size_t others = operands_.size() - listed.size();
  return fmt::format("{}({}{}): {}", name_,
                     join(mapped(listed, [](const auto& type) { return to_string(type); })),
                     others > 0 ? fmt::format(" and {} more", others) : "", problem);
}

void Inference::expect(bool holds, std::string_view otherwise) const {
  if (!holds) throw Error(describe(otherwise));
}

void Inference::expect_operands(std::size_t count, std::size_t regions) const {
  if (operands_.size() != count) expect(false, "takes " + counted(count, "operand"));
  if (regions_.size() != regions) expect(false, "takes " + counted(regions, "region"));
}

void Inference::expect_one_dtype() const {
  for (const TensorType& operand : operands_) {
    expect(operand.dtype == operands_.front().dtype, "the operands differ in dtype");
  }
}

void Inference::expect_axis(std::int64_t axis, std::size_t rank) const {
  if (axis < 0 || std::cmp_greater_equal(axis, rank)) expect(false, fmt::format("there is no axis {}", axis));
}

void Inference::require_equal(const Dim& left, const Dim& right, std::string_view otherwise) {
  const Proof proof = prove_equal(left, right);
  expect(proof != Proof::no, otherwise);
  if (proof == Proof::unknown)
    requirements_.push_back({Requirement::Kind::zero, left - right, describe(otherwise)});
}

void Inference::require_at_most(const Dim& left, const Dim& right, std::string_view otherwise) {
  const Proof proof = prove_at_most(left, right);
  expect(proof != Proof::no, otherwise);
  if (proof == Proof::unknown) {
    requirements_.push_back({Requirement::Kind::nonnegative, right - left, describe(otherwise)});
  }
}

void Inference::require_same_shape(const Shape& left, const Shape& right, std::string_view otherwise) {
  expect(left.size() == right.size(), otherwise);
  for (std::size_t axis = 0; axis < left.size(); ++axis) require_equal(left[axis], right[axis], otherwise);
}

Term Operator::fold(Builder& /*builder*/, const std::vector<Term>& /*operands*/,
                    const TensorType& /*result*/) const {
  return {};
}

std::vector<Term> Operator::gradient(const std::vector<Term>& /*operands*/, Term /*result*/,
                                     Term /*adjoint*/) const {
  fail("{} has no gradient", name());
}

namespace {

void for_each_dim(const std::vector<Attribute>& attributes, FunctionRef<void(Dim&)> visit) {
  for (const Attribute& attribute : attributes) {
    if (Dim* const* dim = std::get_if<Dim*>(&attribute.field)) visit(**dim);
    if (Shape* const* shape = std::get_if<Shape*>(&attribute.field)) {
      for (Dim& dim : **shape) visit(dim);
    }
  }
}

/// Returns a fingerprint that tells most weights apart: the type, and a few elements along the diagonal.
std::string sample(const Tensor& tensor) {
  constexpr std::int64_t samples = 8;
  std::string text = to_string(tensor.type());
  for (std::int64_t step = 0; step < samples && tensor.elements() != 0; ++step) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis) {
      offset += (tensor.shape()[axis] - 1) * step / (samples - 1) * tensor.strides()[axis];
    }
    text.append(reinterpret_cast<const char*>(tensor.view({}, {}, offset).data()), size_of(tensor.dtype()));
  }
  return text;
}

}  // namespace

std::vector<Dim> dims_of(const Operator& op) {
  std::vector<Dim> dims;
  for_each_dim(attributes_of(op), [&](const Dim& dim) { dims.push_back(dim); });
  return dims;
}

Op map_dims(const Operator& op, FunctionRef<Dim(const Dim&)> transform) {
  std::unique_ptr<Operator> copy = op.clone();
  for_each_dim(copy->attributes(), [&](Dim& dim) { dim = transform(dim); });
  return copy;
}

bool operator==(const Operator& left, const Operator& right) {
  const auto same = [](const Attribute& a, const Attribute& b) {
    return std::visit(
        Overloaded{[&](const double* real) {
                     return std::bit_cast<std::int64_t>(*real) ==
                            std::bit_cast<std::int64_t>(*std::get<double*>(b.field));
                   },
                   [&]<class Field>(const Field* field) { return *field == *std::get<Field*>(b.field); }},
        a.field);
  };
  return left.name() == right.name() && std::ranges::equal(attributes_of(left), attributes_of(right), same);
}

std::size_t hash(const Operator& op) {
  std::string text(op.name());
  for (const Attribute& attribute : attributes_of(op)) {
    text += std::visit(Overloaded{[](const Tensor* tensor) { return sample(*tensor); },
                                  [](const Integers* integers) { return to_string(*integers); },
                                  []<class Field>(const Field* field) { return fmt::format("{}", *field); }},
                       attribute.field);
  }
  return std::hash<std::string>()(text);
}

}  // namespace ingot::graph
