// Arrays: the values that go into a model and come out of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot/dtype.hpp"
#include "ingot/place.hpp"

namespace ingot::inline v1 {

/// Returns NumPy's name for a dtype, such as "float32".
std::string name_of(DType dtype);

/// Returns the dtype whose elements are `T`.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  using enum DType;
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
}

/// An immutable, dense, row-major array, on the host or on a device. Copies share their elements.
class Array {
 public:
  using Shape = std::vector<std::int64_t>;

  /// An empty vector of float32.
  Array() = default;

  /// Copies `values`, which must fill the shape.
  template <class T>
  static Array of(Shape shape, std::span<const T> values) {
    return copy(dtype_of<T>(), std::move(shape), std::as_bytes(values));
  }
  template <class T>
  static Array of(Shape shape, const std::vector<T>& values) {
    return of(std::move(shape), std::span<const T>(values));
  }
  template <class T>
  static Array of(Shape shape, std::initializer_list<T> values) {
    return of(std::move(shape), std::span<const T>(values));
  }
  static Array copy(DType dtype, Shape shape, std::span<const std::byte> bytes);

  /// Uses memory in place. The memory must be aligned to its elements and stay unchanged, and must outlive
  /// every copy of the array unless `owner` keeps it alive. A run waits for CUDA's default stream before it
  /// reads a device's memory.
  static Array view(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner = {},
                    Place place = {});
  template <class T>
  static Array view(Shape shape, const T* data) {
    return view(dtype_of<T>(), std::move(shape), data);
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  std::size_t size() const { return size_; }
  Place place() const { return place_; }
  /// Returns a copy at `place`, or this array if it is there already. `to({})` copies to the host.
  Array to(Place place) const;
  /// Returns the address of the first element, in the memory of its place. Work on any CUDA stream may use
  /// the address if that work is queued before the last copy of the array is destroyed.
  const void* address() const;

  /// Throws unless the array is on the host.
  std::span<const std::byte> bytes() const;
  /// Throws unless the array is on the host and its elements are `T`.
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data_as(dtype_of<T>())), size_};
  }

  /// Returns whether the dtype is a floating-point format of any width.
  bool has_floats() const;
  /// Returns a copy of the elements as doubles, for any dtype and any place.
  std::vector<double> reals() const;
  /// Returns a copy of the elements of an array of integers or booleans, and throws for floats.
  std::vector<std::int64_t> integers() const;

 private:
  friend struct Internals;

  Array(DType dtype, Shape shape, std::shared_ptr<const std::byte> data, Place place = {});
  const void* data_as(DType dtype) const;

  DType dtype_ = DType::f32;
  Place place_;
  Shape shape_ = Shape(1, 0);
  std::size_t size_ = 0;
  std::shared_ptr<const std::byte> data_;
};

using NamedArrays = std::map<std::string, Array>;
/// The shapes of inputs, by name.
using Shapes = std::map<std::string, Array::Shape>;

}  // namespace ingot::inline v1
