// Builds a program a value at a time. The functions on values are in ingot/functions.hpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"
#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// A dim: a number, a symbol that gets its value from an input's shape, or arithmetic on those.
class Extent {
 public:
  template <std::integral Integer>
  Extent(Integer number) : Extent(from_number(static_cast<std::int64_t>(number))) {}
  Extent(const std::string& symbol);
  Extent(const char* symbol) : Extent(std::string(symbol)) {}

  /// Returns the value, or nothing for a symbolic dim.
  std::optional<std::int64_t> number() const;
  std::string text() const;

  Extent operator+(const Extent& other) const;
  Extent operator-(const Extent& other) const;
  Extent operator*(const Extent& other) const;
  /// Rounds down.
  Extent operator/(const Extent& other) const;

 private:
  friend struct Internals;
  struct State;

  explicit Extent(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  static Extent from_number(std::int64_t number);

  std::shared_ptr<const State> state_;
};

using Extents = std::vector<Extent>;

/// A tensor that the program computes.
class Value {
 public:
  DType dtype() const;
  Extents shape() const;
  /// A negative axis counts from the end, here and in every named function.
  Extent dim(std::int64_t axis) const;

 private:
  friend struct Internals;
  struct State;

  explicit Value(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// The value of an operator's attribute.
class Attribute {
 public:
  Attribute(bool flag) : value_(flag) {}
  template <std::integral Integer>
  Attribute(Integer number) : value_(Extent(number)) {}
  Attribute(double number) : value_(number) {}
  Attribute(DType dtype) : value_(dtype) {}
  Attribute(std::string text) : value_(std::move(text)) {}
  Attribute(const char* text) : value_(std::string(text)) {}
  Attribute(Extent extent) : value_(std::move(extent)) {}
  Attribute(Extents list) : value_(std::move(list)) {}
  Attribute(std::initializer_list<Extent> list) : value_(Extents(list)) {}
  Attribute(Array array) : value_(std::move(array)) {}

 private:
  friend struct Internals;

  std::variant<bool, double, DType, std::string, Extent, Extents, Array> value_;
};

using Attributes = std::map<std::string, Attribute>;

/// Types are inferred as values are added, so the call that does not fit is the one that throws. A builder
/// and its values are for one thread at a time.
class Builder {
 public:
  Builder();

  /// Each dim is a number or a symbol: `input("x", DType::f32, {"batch", 64})`.
  Value input(const std::string& name, DType dtype, const Extents& shape);
  /// The program shares the array's elements.
  Value constant(const Array& array);
  /// Applies any operator of Graph IR that has one result and no regions, by the names that `.graph` text
  /// uses.
  Value apply(std::string_view name, const std::vector<Value>& operands, const Attributes& attributes = {});
  void output(const std::string& name, const Value& value);

  /// Returns the program. Nothing can be added afterwards.
  Program finish();

 private:
  friend struct Internals;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace ingot::inline v1
