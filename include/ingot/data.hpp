// Values of algebraic data types, such as lists and trees, as inputs and outputs of a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingot/array.hpp"

namespace ingot::inline v1 {

/// An array, or a value of a data type, such as a list or a tree. It is immutable, and copies share it.
class Data {
 public:
  Data(Array array = {});
  /// `Data("Cons", {item, Data("Nil")})`
  explicit Data(std::string constructor, std::vector<Data> fields = {});

  bool is_array() const;
  /// Throws unless it is an array.
  const Array& array() const;
  /// The constructor and the fields of an array are empty.
  const std::string& constructor() const;
  const std::vector<Data>& fields() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace ingot::inline v1
