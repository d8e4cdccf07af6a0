// Chooses the weights that a trainer updates. The role that the importer gave a weight decides (see
// `ops::Constant::role`). Where that role leaves room for doubt, the choice is recorded as an assumption.
#pragma once

#include <optional>

#include "transform/training/weights.hpp"

namespace ingot::training {

struct Selection {
  /// Sorted by name.
  std::vector<std::string> trained;
  /// What was assumed about a weight, by its name.
  std::map<std::string, std::string> assumptions{};
};

/// Checks the names in `trainable`, or makes the default choice if there are none. The default is refused if
/// an exporter may have merged several parameters into one weight.
Selection select_weights(const graph::Function& model,
                         const std::optional<std::vector<std::string>>& trainable);

/// Whether a float tensor is an attention mask or a sinusoidal position encoding. It is defined in
/// fixed_tables.cpp.
bool is_fixed_table(const Tensor& tensor);

}  // namespace ingot::training
