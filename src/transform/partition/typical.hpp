#pragma once

#include <map>

#include "ir/graph/ir.hpp"

namespace ingot::partition {

/// The sizes of a run at which a cut is judged.
class Typical {
 public:
  Typical() = default;
  /// A symbol of the inputs that is not `given` is 1 if it leads an input, as a batch does.
  Typical(const graph::Function& function, const std::map<std::string, std::int64_t>& given);

  /// Has every symbol of the inputs.
  const std::map<std::string, std::int64_t>& dims() const { return dims_; }

  std::int64_t operator()(const Dim& dim) const;
  std::int64_t bytes(const graph::Value* value) const;
  /// As `ops::operations_of`, with those of its regions.
  double operations(const graph::Node& node) const;

 private:
  std::map<std::string, std::int64_t> dims_;
};

}  // namespace ingot::partition
