#include "support/shape.hpp"

#include <numeric>

namespace ingot {
namespace {

/// Returns the quotients among the factors of a dim's terms.
std::vector<Dim> quotients_in(const Dim& dim) {
  std::vector<Dim> quotients;
  for (const Monomial& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::quotient) quotients.emplace_back(atom);
    }
  }
  return quotients;
}

}  // namespace

Dim ValueType::elements() const { return product(shape); }

Dim product(const Shape& shape) {
  Dim result = 1;
  for (const Dim& dim : shape) result *= dim;
  return result;
}

std::optional<Integers> to_integers(const Shape& shape) {
  Integers extents;
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) return std::nullopt;
    extents.push_back(dim.value());
  }
  return extents;
}

Integers count_from(std::int64_t begin, std::int64_t end) {
  Integers numbers(std::max<std::int64_t>(end - begin, 0));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

std::vector<Dim> dense_strides(const Shape& shape) {
  std::vector<Dim> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Dim offset_of(const Index& index, const std::vector<Dim>& strides) {
  invariant(index.size() == strides.size(), "an index has the wrong rank");
  Dim offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  // Expanding the remainders pays only where terms then cancel; elsewhere it hides the remainders' ranges. So
  // that form is used if it has no more terms, or if a quotient has recombined with its remainder.
  Dim expanded = expand_remainders(offset);
  if (expanded.terms().size() <= offset.terms().size()) return expanded;
  const std::vector<Dim> left = quotients_in(expanded);
  const auto is_left = [&](const Dim& quotient) { return contains(left, quotient); };
  return std::ranges::all_of(quotients_in(offset), is_left) ? offset : expanded;
}

Dim flatten(const Index& index, const Shape& shape) { return offset_of(index, dense_strides(shape)); }

Index unflatten(const Dim& position, const Shape& shape) {
  Index index(shape.size());
  if (contains(shape, 0)) return index;
  std::size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1) ++outermost;
  Dim rest = position;
  for (std::size_t axis = shape.size(); axis-- > outermost;) {
    index[axis] = axis == outermost ? rest : rest % shape[axis];
    rest = rest / shape[axis];
  }
  return index;
}

Index symbolic_index(const Shape& shape) {
  Index index;
  for (const Dim& extent : shape) {
    index.push_back(extent == 1 ? 0 : Dim::symbol(fmt::format("#axis{}", index.size()), 0, extent - 1));
  }
  return index;
}

Index broadcast_index(const Index& index, const Shape& shape) {
  Index result = part(index, index.size() - shape.size(), index.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  return result;
}

Integers inverse(const Integers& permutation) {
  Integers result(permutation.size());
  for (std::size_t i = 0; i < permutation.size(); ++i) result[permutation[i]] = static_cast<std::int64_t>(i);
  return result;
}

}  // namespace ingot
