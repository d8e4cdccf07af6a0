// Builds and reads records, which are how generated code represents values of algebraic data types. A record
// is a reference-counted block that holds a constructor's fields (see `abi::Value`).
#pragma once

#include "runtime/fold.hpp"
#include "runtime/module/heap.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// A field of a record. Only a tensor has a shape.
struct Field {
  abi::Value value;
  std::span<const std::int64_t> shape{};
};

/// Builds the records of a run's inputs, and holds a reference to each until `release_all`.
class RecordWriter {
 public:
  explicit RecordWriter(Heap& heap) : heap_(heap) {}

  /// Returns a field that refers to the caller's tensor, without copying it.
  static Field tensor(const Input& input);
  Field object(std::size_t constructor, std::span<const Field> fields);
  void release_all();

 private:
  Heap& heap_;
  std::vector<void*> records_;
};

/// Returns an object's constructor and fields. `constructors` are those of its data type.
Layer<Field> open_record(const Field& object, const std::vector<Constructor>& constructors);
/// Returns the elements of a tensor field.
std::span<const std::byte> bytes_of(const Field& tensor, DType dtype);

/// Converts a run's inputs and outputs of data types between the caller's representation and records.
class Marshaller {
 public:
  /// Converts an input to a record.
  virtual Field bring(std::size_t input, RecordWriter& writer) = 0;
  /// Converts an output from a record. The object and its tensors are valid only until this returns.
  virtual void take(std::size_t output, const Field& object) = 0;

 protected:
  ~Marshaller() = default;
};

}  // namespace ingot::runtime
