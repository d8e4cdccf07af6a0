// Reads the data of a model's tensors, from the model's own file or from external files.
#pragma once

#include <filesystem>

#include "frontend/onnx/proto.hpp"
#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot::onnx {

/// Returns the dtype for a TensorProto.DataType. Throws if Ingot has none.
DType to_dtype(std::int64_t data_type);
/// Returns the dims that a model gives as a shape. Throws if no tensor can have them.
Shape checked_shape(const Integers& dims);

/// Reads tensors, as views of the files' bytes wherever their encoding allows.
class TensorReader {
 public:
  /// `path` is empty for a model in memory.
  TensorReader(SharedBytes model, std::filesystem::path path)
      : model_(std::move(model)), path_(std::move(path)) {}

  /// Returns the same memory each time, so that all translations of a model share their weights.
  Tensor read(const TensorProto& tensor);
  /// Returns a dense tensor, with zeros wherever the sparse one stores no value.
  Tensor read(const SparseTensorProto& sparse);

 private:
  Tensor decode(const TensorProto& tensor);
  Tensor densify(const SparseTensorProto& sparse);
  SharedBytes embedded_data(const TensorProto& tensor, DType dtype) const;
  SharedBytes external_data(const TensorProto& tensor, std::size_t needed);
  std::filesystem::path resolve(std::string_view location) const;

  SharedBytes model_;
  std::filesystem::path path_;
  std::map<std::filesystem::path, SharedBytes> files_;
  /// The tensors read so far. A sparse tensor is found by its `values`.
  std::map<const TensorProto*, Tensor> tensors_;
};

}  // namespace ingot::onnx
