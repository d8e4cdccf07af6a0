#include "transform/fuse/element_reads.hpp"

namespace ingot::passes {

std::optional<std::vector<ops::SourceElement>> reads_of(const graph::Node& node, const Index& index,
                                                        const Index& point) {
  const ops::Types types = node.operand_types();
  std::vector<ops::SourceElement> reads;
  if (node.as<ops::Elementwise>() != nullptr) {
    for (const TensorType& type : types) reads.push_back({reads.size(), broadcast_index(index, type.shape)});
  } else if (const auto* reduction = node.as<ops::Reduction>()) {
    const auto [factors, conditions] = reduction->summand(index, point, types);
    for (const Index& factor : factors) reads.push_back({reads.size(), factor, conditions});
  } else if (const auto* movement = node.as<ops::Movement>()) {
    const auto position = [&](std::size_t operand, const Index& where, const Dim& /*extent*/,
                              bool /*wraps*/) {
      reads.push_back({operand, where});
      return Dim::symbol("#position");
    };
    for (const ops::SourceElement& source : movement->sources(index, {types, position}))
      reads.push_back(source);
  } else {
    return std::nullopt;
  }
  return reads;
}

}  // namespace ingot::passes
