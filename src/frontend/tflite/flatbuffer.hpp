// Reads a FlatBuffer that is not trusted: each offset is verified as it is followed. The importer does not
// call the readers here by field id. It uses the named accessors of "tflite_schema.hpp", which the build
// generates from TFLite's schema (cmake/tflite_schema.py).
#pragma once

#include "support/containers.hpp"
#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot::tflite {

/// What the schema says of a kind of table.
struct TableType {
  /// The names of its fields, by id. A deprecated field has an empty name.
  std::span<const std::string_view> fields;
};

/// A view of one table of the file. A table that is absent reads as one whose fields all have their defaults.
class Table {
 public:
  Table() = default;
  static Table root_of(const SharedBytes& file);

  explicit operator bool() const { return start_ != nullptr; }

  /// Downcasts the member of a union. The result is absent if the union holds another type.
  template <class Member>
  Member as() const {
    return {type_ == &Member::table_type ? *this : Table()};
  }
  /// For the member of a union, returns the fields that the file sets and that no accessor has read. One that
  /// is newer than the schema is named by its id.
  std::vector<std::string> unread_fields() const;

 protected:
  template <class Scalar>
  Scalar scalar(int field, Scalar fallback) const {
    if (const std::uint8_t* place = locate(field, sizeof fallback))
      std::memcpy(&fallback, place, sizeof fallback);
    return fallback;
  }
  /// Returns a vector of scalars as a view of the file.
  Tensor vector(int field, DType dtype) const;
  /// Returns a copy of a vector of i32.
  Integers integers(int field) const;
  std::string_view text(int field) const;

  template <class Child>
  Child table(int field) const {
    return {child(field)};
  }
  template <class Child>
  std::vector<Child> tables(int field) const {
    return mapped(children(field), [](const Table& each) { return Child{each}; });
  }
  /// Reads a union. The field before it holds an index into `members`.
  Table union_member(int field, std::span<const TableType* const> members) const;

 private:
  struct File;

  Table(std::shared_ptr<File> file, const std::uint8_t* start);
  /// Returns the address of a field, or null if the table does not set it.
  const std::uint8_t* locate(int field, std::size_t bytes) const;
  /// Returns the address that an offset field points to, or null if the table does not set it.
  const std::uint8_t* follow(int field) const;
  Table child(int field) const;
  std::vector<Table> children(int field) const;

  std::shared_ptr<File> file_;
  const std::uint8_t* start_ = nullptr;
  /// Set only in the member of a union, whose type is not known statically.
  const TableType* type_ = nullptr;
};

}  // namespace ingot::tflite
