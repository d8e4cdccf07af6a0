#include "ir/graph/attribute_text.hpp"

#include <cmath>
#include <limits>

namespace ingot::graph {
namespace {

constexpr std::int64_t most_listed_elements = 64;

/// Returns the elements that a broadcast view repeats: each axis of stride 0 gets extent 1.
Tensor distinct_part(const Tensor& tensor) {
  Integers shape = tensor.shape();
  for (std::size_t axis = 0; axis < shape.size() && tensor.elements() != 0; ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = 1;
  }
  return tensor.view(shape, tensor.strides());
}

/// Whether the tensor holds a NaN whose bits differ from those of `nan` and `-nan`.
bool has_nan_payload(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const auto plain = [](double x) {
    return std::isnan(x) ? std::copysign(std::numeric_limits<double>::quiet_NaN(), x) : x;
  };
  return Tensor::of_reals(tensor.dtype(), tensor.shape(), mapped(tensor.reals(), plain)) != tensor;
}

std::vector<std::string> spell_elements(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (is_float(dtype)) {
    return mapped(tensor.reals(), [&](double x) {
      return dtype == DType::f64 ? fmt::format("{}", x) : fmt::format("{}", static_cast<float>(x));
    });
  }
  return mapped(tensor.integers(), [&](std::int64_t x) {
    if (dtype == DType::boolean) return fmt::format("{}", x != 0);
    return dtype == DType::u64 ? std::to_string(static_cast<std::uint64_t>(x)) : std::to_string(x);
  });
}

std::string spell_bytes(const Tensor& tensor) {
  constexpr std::string_view digits = "0123456789abcdef";
  const Tensor dense = tensor.dense();
  std::string text;
  for (const std::byte byte : std::span(dense.data(), dense.bytes())) {
    text += {digits[std::to_integer<int>(byte) / 16], digits[std::to_integer<int>(byte) % 16]};
  }
  return "hex \"" + text + "\"";
}

std::string spell_content(const Tensor& tensor, const PrintOptions& options) {
  if (tensor.elements() <= most_listed_elements) {
    return has_nan_payload(tensor) ? spell_bytes(tensor) : "{" + join(spell_elements(tensor)) + "}";
  }
  if (options.elide_constants) return "elided";
  return options.store ? "stored " + quote(options.store(tensor)) : spell_bytes(tensor);
}

}  // namespace

std::string spell_tensor(const Tensor& tensor, const PrintOptions& options) {
  const Tensor distinct = distinct_part(tensor);
  const std::string content = spell_content(distinct, options);
  const bool is_implied =
      distinct.shape() == tensor.shape() || (tensor.is_splat() && content.starts_with('{'));
  return fmt::format("{} {}{}", tensor.type(),
                     is_implied ? "" : "repeats " + to_string(distinct.shape()) + " ", content);
}

std::vector<std::string> spell_attributes(const Operator& op, const PrintOptions& options) {
  const Overloaded spell{[&](const Tensor* tensor) { return spell_tensor(*tensor, options); },
                         [](const std::string* text) { return quote(*text); },
                         [](const Integers* integers) { return to_string(*integers); },
                         []<class Field>(const Field* field) { return fmt::format("{}", *field); }};
  std::vector<Attribute> attributes = attributes_of(op);
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.is_implicit_default; });
  return mapped(attributes, [&](const Attribute& attribute) {
    return fmt::format("{} = {}", attribute.name, std::visit(spell, attribute.field));
  });
}

}  // namespace ingot::graph
