// Symbolic shapes, the types of values, and row-major index arithmetic.
#pragma once

#include <cstdint>
#include <vector>

#include "support/containers.hpp"
#include "support/dim.hpp"
#include "support/dtype.hpp"

namespace ingot {

using Integers = std::vector<std::int64_t>;
using Shape = std::vector<Dim>;
/// A position in a tensor: one dim for each axis.
using Index = std::vector<Dim>;

inline constexpr std::size_t highest_rank = 32;

struct ObjectType;

/// The type of a tensor, or of an object (support/object_type.hpp), whose handle is an i64 scalar.
struct ValueType {
  DType dtype = DType::f32;
  Shape shape;
  std::shared_ptr<const ObjectType> object{};

  bool is_tensor() const { return object == nullptr; }
  std::size_t rank() const { return shape.size(); }
  Dim elements() const;
  Dim bytes() const { return elements() * size_of(dtype); }
};
/// A `ValueType` that is known to describe a tensor.
using TensorType = ValueType;

bool operator==(const ValueType& left, const ValueType& right);
std::string to_string(const ValueType& type);

Dim product(const Shape& shape);
inline Shape to_shape(const Integers& extents) { return {extents.begin(), extents.end()}; }
/// Returns nullopt if a dim is symbolic.
std::optional<Integers> to_integers(const Shape& shape);

/// Returns the integers in [begin, end).
Integers count_from(std::int64_t begin, std::int64_t end);

/// Returns the strides, in elements, of a dense row-major tensor.
std::vector<Dim> dense_strides(const Shape& shape);
Dim offset_of(const Index& index, const std::vector<Dim>& strides);

/// Convert between an index and its row-major position.
Dim flatten(const Index& index, const Shape& shape);
Index unflatten(const Dim& position, const Shape& shape);

/// Returns an index of symbols that range over `shape`. Applying an index map to it shows what the map does.
Index symbolic_index(const Shape& shape);

/// Maps an index of a result to the index of an operand of `shape`, under NumPy's broadcasting.
Index broadcast_index(const Index& index, const Shape& shape);

/// Returns the vector whose item `i` is `items[permutation[i]]`.
template <class Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Integers& permutation) {
  return mapped(permutation, [&](std::int64_t from) { return items[from]; });
}
Integers inverse(const Integers& permutation);

}  // namespace ingot
