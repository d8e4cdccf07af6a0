// The loss functions that a trainer can name: cross-entropy, mean squared error, or the model's own output.
#pragma once

#include <optional>

#include "ir/graph/builder.hpp"

namespace ingot::training {

struct Loss {
  std::string_view name;
  /// Returns the type of the labels for a float output, or nothing if the loss takes no labels. Throws if the
  /// loss does not apply to that output.
  std::optional<TensorType> (*labels_for)(const TensorType& output);
  /// Builds the loss, which is a scalar.
  graph::Term (*compute)(graph::Term output, graph::Term labels);
};

const Loss& loss_named(std::string_view name);

}  // namespace ingot::training
