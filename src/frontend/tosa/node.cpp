#include "frontend/tosa/node.hpp"

#include <charconv>

namespace ingot::tosa {

std::string_view text_of(const Operation& operation, std::string_view name) {
  const auto found = std::ranges::find(operation.attributes, name, &Attribute::name);
  const auto* text = found != operation.attributes.end() ? std::get_if<std::string>(&found->value) : nullptr;
  return text != nullptr ? std::string_view(*text) : "";
}

Term Node::operator[](std::size_t number) const {
  if (number >= operands_.size()) fail("it has only {} operands", operands_.size());
  return operands_[number];
}

Term Node::operand_or(std::size_t number, std::string_view name) {
  return has(name) ? ops::constant(builder(), tensor(name)) : (*this)[number];
}

Shape Node::dims(std::size_t number, std::string_view name, std::optional<std::size_t> count) {
  const Shape values = dims_in(symbols, operand_or(number, name));
  if (values.size() != count.value_or(values.size()))
    fail("its {} is {}, and should have {} elements", name, values, *count);
  return values;
}

Term Node::zero_point(std::size_t number, std::string_view name, DType dtype) {
  if (number < operands_.size()) return ops::cast(as_scalar(operands_[number]), dtype);
  std::int64_t value = has(name) ? integers(name, 1)[0] : 0;
  const std::string_view fields = text("quantization_info");
  if (const std::size_t start = fields.find(name); start != std::string_view::npos) {
    const std::string_view rest =
        fields.substr(std::min(fields.find_first_of("-0123456789", start), fields.size()));
    std::from_chars(rest.begin(), rest.end(), value);
  }
  return ops::scalar_of(builder(), value, dtype);
}

const Tensor& Node::tensor(std::string_view name) {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) fail("its attribute {} is missing", name);
  const auto* numbers = std::get_if<Tensor>(&attribute->value);
  if (numbers == nullptr) fail("its attribute {} is neither a number nor a dense array of them", name);
  return *numbers;
}

Integers Node::integers(std::string_view name, std::size_t count) {
  const Tensor& numbers = tensor(name);
  if (is_float(numbers.dtype()) || std::cmp_not_equal(numbers.elements(), count))
    fail("its attribute {} is {}, and should be {} integers", name, numbers.type(), count);
  return numbers.integers();
}

std::int64_t Node::axis() { return normalize_axis(integers("axis", 1)[0], (*this)[0].rank()); }

std::string_view Node::choice(std::string_view name, const std::vector<std::string_view>& cases) {
  if (!has(name)) return cases.front();
  const std::string_view given = text(name);
  // The case stands alone, or as in `#tosa.nan_mode<IGNORE>`.
  for (const std::string_view each : cases) {
    if (given == each || given.ends_with(fmt::format("<{}>", each))) return each;
  }
  fail("its {} is {}, which is none of {}", name, quote(given), to_string(cases));
}

DType Node::result_dtype() const {
  if (operation_.results.empty()) fail("it has no result");
  return *as_tensor(operation_.results.front().type).dtype;
}

Terms Node::apply(std::size_t region, const Terms& arguments) const {
  return inliner_(region_at(region), arguments);
}

void Node::refuse_unread() const {
  for (const Attribute& attribute : operation_.attributes) {
    if (!read_.contains(attribute.name))
      fail("its attribute {} is not supported", spell_name(attribute.name));
  }
}

const Attribute* Node::find(std::string_view name) {
  const auto found = std::ranges::find(operation_.attributes, name, &Attribute::name);
  if (found == operation_.attributes.end()) return nullptr;
  read_.insert(found->name);
  return &*found;
}

const Region& Node::region_at(std::size_t number) const {
  if (number >= operation_.regions.size()) fail("it has only {} regions", operation_.regions.size());
  return operation_.regions[number];
}

Type as_tensor(Type type) {
  constexpr std::string_view shape = "!tosa.shape<";
  if (std::int64_t rank = 0; type.spelling.starts_with(shape)) {
    std::from_chars(&type.spelling[shape.size()], &type.spelling.back(), rank);
    return {DType::i64, Integers{rank}, type.spelling};
  }
  if (!type.dtype) fail("Ingot lacks the type {}", quote(type.spelling));
  return type;
}

bool ignores_nan(Node& node) {
  return node.choice("nan_mode", {"PROPAGATE", "IGNORE"}) == "IGNORE" && is_float(node[0].dtype());
}

const std::map<std::string, Operator>& all_operators() {
  static const auto table = [] {
    std::map<std::string, Operator> all;
    for (const Operator& entry :
         joined(joined(elementwise_operators(), structure_operators()), tensor_operators()))
      all.emplace(fmt::format("tosa.{}", entry.name), entry);
    return all;
  }();
  return table;
}

}  // namespace ingot::tosa
