#pragma once

#include <optional>

#include "ir/graph/builder.hpp"

namespace ingot::training {

struct Loss {
  std::string_view name;
  /// The type of the labels for an output of floats, if it takes any. Throws for an output that it cannot
  /// take.
  std::optional<TensorType> (*labels_for)(const TensorType& output);
  /// A scalar.
  graph::Term (*compute)(graph::Term output, graph::Term labels);
};

const Loss& loss_named(std::string_view name);

}  // namespace ingot::training
