#pragma once

#include <map>

#include "graph/builder.hpp"

namespace ingot::onnx {

/// Decides which branch to keep where two differ in rank, over one or more attempts to translate a model. The
/// first guess is the branch that the intended dims take, or typical ones.
class Choices {
 public:
  bool prefers_true(graph::Term condition);

  /// Reverses the latest choice that has an untried side, for the next attempt. False if it is time to give
  /// up.
  bool revise();

  std::map<std::string, std::int64_t> intended_dims;

 private:
  bool guess(graph::Term condition) const;

  /// For each choice, in the order in which they come up.
  std::vector<bool> is_reversed_;
  std::size_t made_ = 0;
  int attempts_ = 0;
};

}  // namespace ingot::onnx
