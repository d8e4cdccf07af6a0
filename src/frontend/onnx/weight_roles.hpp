// Finds out which initializers are parameters, for training. ONNX itself does not say, but PyTorch's two
// exporters leave evidence: the newer one in metadata, and the TorchScript one in the names that it invents.
#pragma once

#include "frontend/onnx/proto.hpp"

namespace ingot::onnx {

class WeightRoles {
 public:
  explicit WeightRoles(const ModelProto& model);

  /// Returns the `ops::Constant::role` of a value of the outermost graph.
  std::string_view role_of(std::string_view name) const;
  /// Whether the model comes from the TorchScript exporter.
  bool is_torchscript() const { return is_torchscript_; }

 private:
  bool is_torchscript_;
  std::map<std::string_view, std::string_view> roles_;
};

}  // namespace ingot::onnx
