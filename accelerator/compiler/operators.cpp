#include "compiler/operators.hpp"

#include <algorithm>
#include <map>

#include "compiler/images.hpp"

namespace npu {
namespace {

using ingot::DType;
using ingot::NodeView;
using ingot::ValueView;

bool is_byte(const ValueView& value) { return value.dtype() == DType::u8 || value.dtype() == DType::i8; }
bool is_activation(const ValueView& value) { return !value.is_constant() && image_of(value); }

/// Whether a value is a constant with at most `rank` axes, not counting leading axes of extent 1.
bool is_constant_of_rank(const ValueView& value, std::size_t rank) {
  if (!value.is_constant()) return false;
  const std::vector<Word> shape = value.typical_shape();
  return std::all_of(shape.begin(), shape.end() - std::min(rank, shape.size()),
                     [](Word dim) { return dim == 1; });
}

std::optional<Word> constant_byte(const ValueView& value) {
  if (!is_byte(value) || !is_constant_of_rank(value, 0)) return std::nullopt;
  const ingot::Array array = value.constant();
  return value.dtype() == DType::u8 ? Word{array.values<std::uint8_t>()[0]}
                                    : Word{array.values<std::int8_t>()[0]};
}

template <class T>
T attribute(const NodeView& node, std::string_view name) {
  return std::get<T>(node.attribute(name).value());
}

/// Returns an attribute that has a number for each axis. The result is empty if a number is symbolic,
/// negative or too large for an instruction.
std::vector<Word> amounts(const NodeView& node, std::string_view name) {
  const NodeView::Attribute found = node.attribute(name).value();
  const auto* numbers = std::get_if<std::vector<Word>>(&found);
  const auto fits = [](Word amount) { return amount >= 0 && amount < (1 << 16); };
  return numbers != nullptr && std::ranges::all_of(*numbers, fits) ? *numbers : std::vector<Word>();
}

bool has_factors_of_bytes(const NodeView& node) {
  const ValueView input = node.operands()[0];
  const ValueView weights = node.operands()[1];
  return is_activation(input) && is_byte(input) && weights.is_constant() && weights.dtype() == DType::i8 &&
         node.results()[0].dtype() == DType::i32;
}

std::optional<Operator> as_matmul(const NodeView& node) {
  const std::vector<ValueView> operands = node.operands();
  if (!has_factors_of_bytes(node) || !is_constant_of_rank(operands[1], 2) ||
      operands[0].shape().size() != node.results()[0].shape().size())
    return std::nullopt;
  return Product{operands[0], operands[1]};
}

std::optional<Operator> as_convolution(const NodeView& node) {
  if (!has_factors_of_bytes(node) || attribute<Word>(node, "groups") != 1) return std::nullopt;
  const std::vector<Word> strides = amounts(node, "strides");
  const std::vector<Word> dilations = amounts(node, "dilations");
  const std::vector<Word> before = amounts(node, "before");
  const std::vector<Word> after = amounts(node, "after");
  if (strides.empty() || strides.size() > 2 || dilations.empty() || before.empty() || after.empty())
    return std::nullopt;

  Product product{node.operands()[0], node.operands()[1]};
  const std::vector<Word> taps = product.weights.typical_shape();
  const auto along = [&](std::size_t axis) { return WindowAxis{taps[axis], strides[axis], dilations[axis]}; };
  product.across = along(strides.size() - 1);
  product.left = before.back();
  if (strides.size() == 2) {
    product.down = along(0);
    product.top = before.front();
  }
  product.is_padded = std::ranges::max(before) > 0 || std::ranges::max(after) > 0;
  return product;
}

std::optional<Operator> as_padding(const NodeView& node) {
  const ValueView input = node.operands()[0];
  const std::optional<Word> fill = constant_byte(node.operands()[1]);
  const std::vector<Word> before = amounts(node, "before");
  const std::vector<Word> after = amounts(node, "after");
  const auto is_spatial = [](const std::vector<Word>& side) {
    return (side.size() == 3 || side.size() == 4) && side.front() == 0 && side.back() == 0;
  };
  if (!fill || !is_activation(input) || !is_spatial(before) || !is_spatial(after)) return std::nullopt;
  return Padding{input, before.size() == 4 ? before[1] : 0, before[before.size() - 2], *fill & 0xff};
}

/// Returns `arithmetic` if the vector unit can read its operands. The unit broadcasts only constant rows.
std::optional<Operator> if_operands_fit(const NodeView& node, const Arithmetic& arithmetic) {
  const auto fits = [&](const ValueView& operand) {
    return is_constant_of_rank(operand, 1) ||
           (is_activation(operand) && operand.shape() == node.results()[0].shape());
  };
  const bool is_constant = arithmetic.left.is_constant() && arithmetic.right.is_constant();
  if (is_constant || !fits(arithmetic.left) || !fits(arithmetic.right)) return std::nullopt;
  return arithmetic;
}

template <Operation OnIntegers, Operation OnFloats>
std::optional<Operator> as_binary(const NodeView& node) {
  const ValueView result = node.results()[0];
  if (is_byte(result)) return std::nullopt;
  const Operation operation = result.dtype() == DType::i32 ? OnIntegers : OnFloats;
  return if_operands_fit(node, {operation, node.operands()[0], node.operands()[1]});
}

std::optional<Operator> as_cast(const NodeView& node) {
  const ValueView input = node.operands()[0];
  if (node.results()[0].dtype() != DType::f32 || input.dtype() == DType::f32) return std::nullopt;
  return if_operands_fit(node, {Operation::to_float, input, input});
}

std::optional<Operator> as_requantization(const NodeView& node) {
  static const std::map<std::string, Rounding> roundings{
      {"even", Rounding::even}, {"away", Rounding::away}, {"up", Rounding::up}, {"down", Rounding::down}};
  const std::vector<ValueView> operands = node.operands();
  const std::optional<Word> zero = constant_byte(operands[2]);
  const auto rounding = roundings.find(attribute<std::string>(node, "rounding"));
  if (!zero || rounding == roundings.end()) return std::nullopt;
  const Requantization requant{*zero, attribute<Word>(node, "low"), attribute<Word>(node, "high"),
                               rounding->second};
  return if_operands_fit(node, {Operation::requantize, operands[0], operands[1], requant});
}

}  // namespace

std::optional<Operator> recognize(const NodeView& node) {
  using enum Operation;
  static const std::map<std::string_view, std::optional<Operator> (*)(const NodeView&)> readers{
      {"conv", as_convolution},
      {"matmul", as_matmul},
      {"pad", as_padding},
      {"add", as_binary<add_integers, add_floats>},
      {"subtract", as_binary<subtract_integers, subtract_floats>},
      {"multiply", as_binary<multiply_integers, multiply_floats>},
      {"cast", as_cast},
      {"requantize", as_requantization},
  };
  const auto reader = readers.find(node.name());
  if (reader == readers.end() || !image_of(node.results()[0])) return std::nullopt;
  return reader->second(node);
}

}  // namespace npu
