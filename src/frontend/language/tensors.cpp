// Converts literals and rows to tensors, and integer tensors to dims.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::language {
namespace {

/// Finds the common dtype of several values: that of the first typed tensor, or else one that suits the
/// literals.
class CommonDType {
 public:
  explicit CommonDType(Budget& budget) : budget_(budget) {}

  void add(const Value& value) {
    const auto level = budget_.descend();
    if (const auto* row = value.as<RowValue>()) {
      for (const Value& item : *row->items) add(item);
    } else if (const auto* tensor = value.as<TensorValue>()) {
      const DType dtype = tensor->open != nullptr ? solved(tensor->open)->dtype : tensor->ir->dtype();
      is_real_ |= is_float(dtype);
      if (!value.is_number() && !given_) given_ = dtype;
    } else {
      is_real_ |= value.as<Real>() != nullptr;
    }
  }

  DType dtype(std::optional<DType> wanted = std::nullopt) const {
    if (given_) return *given_;
    if (wanted && *wanted != DType::boolean && (is_float(*wanted) || !is_real_)) return *wanted;
    return is_real_ ? DType::f32 : DType::i64;
  }

 private:
  Budget& budget_;
  std::optional<DType> given_;
  bool is_real_ = false;
};

/// Stacks tensors along a new first axis. Small constants are folded into one constant.
Term stack(const Terms& items) {
  const ValueType type = items.front().type();
  for (const Term item : items) {
    if (item.dtype() != type.dtype || item.type().rank() != type.rank() ||
        (to_integers(item.shape()) && to_integers(type.shape) && item.type() != type))
      fail("one item of this row is {} and another is {}", type, item.type());
  }
  const auto constants = mapped(items, ops::constant_value);
  constexpr std::int64_t most_copied = 1 << 20;
  if (contains(constants, nullptr) || constants.front()->elements() > most_copied / std::ssize(items))
    return ops::concat(mapped(items, [](Term item) { return ops::with_rank(item, item.rank() + 1); }), 0);
  const auto fill = [&](std::span<std::byte> memory) {
    for (std::size_t i = 0; i < items.size(); ++i)
      constants[i]->copy_to(memory.data() + (i * constants[i]->bytes()));
  };
  const Integers shape = joined({std::ssize(items)}, constants.front()->shape());
  return ops::constant(items.front().builder(), Tensor::create(type.dtype, shape, fill));
}

}  // namespace

Term Elaborator::number(const Value& value, DType dtype) {
  if (const auto* real = value.as<Real>())
    return ops::constant(builder(), Tensor::of_reals(dtype, {}, {real->value}));
  if (const auto* integer = value.as<Integer>()) {
    if (integer->value.is_constant() && !is_float(dtype) && !ops::fits(integer->value, dtype))
      fail("{} does not fit in {}", integer->value, dtype);
    return ops::scalar_of(builder(), integer->value, dtype);
  }
  return ops::cast(builder().term(value.as<TensorValue>()->ir), dtype);
}

Term Elaborator::tensor(const Value& value, std::optional<DType> dtype) {
  if (!value.is_tensor()) fail("expected a tensor, but found {}", describe(value));
  CommonDType common(session_.budget);
  common.add(value);
  const DType taken = common.dtype(dtype);
  if (const auto* row = value.as<RowValue>()) {
    if (row->items->empty()) return ops::constant(builder(), Tensor(taken, {0}, nullptr));
    return stack(mapped(*row->items, [&](const Value& item) { return tensor(item, taken); }));
  }
  const auto* own = value.as<TensorValue>();
  if (own != nullptr && own->open != nullptr) solver().unify(own->open, tensor_type({taken, {}}));
  return number(value, taken);
}

Terms Elaborator::tensors(const Values& values) {
  CommonDType common(session_.budget);
  for (const Value& value : values) common.add(value);
  return mapped(values, [&](const Value& value) { return tensor(value, common.dtype()); });
}

Dim Elaborator::dim(const Value& value, Range range) {
  if (const auto* integer = value.as<Integer>()) return integer->value;
  if (value.is_tensor()) {
    const Term scalar = tensor(value);
    if (scalar.rank() == 0 && is_integer(scalar.dtype()))
      return ops::read_dims(symbols_, scalar, range).front();
  }
  fail("expected an integer, but found {}", describe(value));
}

Shape Elaborator::dims(const Value& value, Range range) {
  if (const auto* row = value.as<RowValue>())
    return mapped(*row->items, [&](const Value& item) { return dim(item, range); });
  if (value.is_tensor()) {
    const Term vector = tensor(value);
    if (vector.rank() == 1 && is_integer(vector.dtype())) return ops::read_dims(symbols_, vector, range);
  }
  fail("expected a row of integers, but found {}", describe(value));
}

std::string Elaborator::describe(const Value& value) {
  if (const auto* text = value.as<Text>()) return "the string " + quote(*text);
  if (is_text(value)) return "a row of strings";
  if (const auto* dtype = value.as<DType>()) return "the dtype " + to_string(*dtype);
  if (const auto* type = value.as<Type>()) return "the type " + solver().spell(*type);
  return solver().spell(type_of(value));
}

}  // namespace ingot::language
