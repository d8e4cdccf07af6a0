// Reads a FlatBuffer that is not trusted, without generated code. A field is known by its id in the schema,
// and each offset is verified as it is followed.
#pragma once

#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot::tflite {

/// An absent table is one without fields.
class Table {
 public:
  Table() = default;
  static Table root_of(const SharedBytes& file);

  explicit operator bool() const { return start_ != nullptr; }

  template <class Scalar>
  Scalar scalar(int field, Scalar fallback = {}) const {
    if (const std::uint8_t* place = locate(field, sizeof fallback))
      std::memcpy(&fallback, place, sizeof fallback);
    return fallback;
  }
  bool flag(int field) const { return scalar<std::uint8_t>(field) != 0; }
  /// A value of an enumeration, or the kind of a union.
  int choice(int field, std::uint8_t fallback = 0) const { return scalar(field, fallback); }
  std::int64_t integer(int field, std::int32_t fallback = 0) const { return scalar(field, fallback); }
  double real(int field) const { return scalar<float>(field); }

  /// A view of the file.
  Tensor vector(int field, DType dtype) const;
  /// A vector of i32.
  Integers integers(int field) const;
  std::string_view text(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  struct File;

  Table(std::shared_ptr<File> file, const std::uint8_t* start);
  /// Both are null for an absent field.
  const std::uint8_t* locate(int field, std::size_t bytes) const;
  const std::uint8_t* follow(int field) const;

  std::shared_ptr<File> file_;
  const std::uint8_t* start_ = nullptr;
};

}  // namespace ingot::tflite
