// Values of data types as generated code has them, on their way into a run and out of it.
#pragma once

#include "runtime/fold.hpp"
#include "runtime/module/heap.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

struct Field {
  abi::Value value;
  std::span<const std::int64_t> shape{};
};

/// Makes the objects of a run's inputs, and holds a count on each.
class RecordWriter {
 public:
  explicit RecordWriter(Heap& heap) : heap_(heap) {}

  /// The run reads the tensor where it is.
  static Field tensor(const Input& input);
  Field object(std::size_t constructor, std::span<const Field> fields);
  void release_all();

 private:
  Heap& heap_;
  std::vector<void*> records_;
};

Layer<Field> open_record(const Field& object, const std::vector<Constructor>& constructors);
/// The bytes of a tensor.
std::span<const std::byte> bytes_of(const Field& tensor, DType dtype);

/// Carries the inputs and outputs of a run that are of data types.
class Courier {
 public:
  virtual Field bring(std::size_t input, RecordWriter& writer) = 0;
  /// The object and its tensors last only until this returns.
  virtual void take(std::size_t output, const Field& object) = 0;

 protected:
  ~Courier() = default;
};

}  // namespace ingot::runtime
