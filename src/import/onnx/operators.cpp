#include "import/onnx/operators.hpp"

namespace ingot::onnx {

std::string full_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type) : fmt::format("{}.{}", node.domain, node.op_type);
}

std::span<const Operator> entries_for(const NodeProto& node) {
  const std::string name = full_name(node);
  const Operators& all = all_operators();
  return {std::ranges::lower_bound(all, name, std::less(), &Operator::name),
          std::ranges::upper_bound(all, name, std::less(), &Operator::name)};
}

const Operators& all_operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto family : {
             accumulation_operators,
             activation_operators,
             attention_operators,
             cast_operators,
             control_operators,
             detection_operators,
             einsum_operators,
             elementwise_operators,
             generator_operators,
             gguf_operators,
             indexing_operators,
             linear_attention_operators,
             loss_operators,
             matrix_operators,
             microsoft_attention_operators,
             microsoft_operators,
             normalization_operators,
             packing_operators,
             quantization_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             sampling_operators,
             selection_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
             transposed_window_operators,
             trigonometric_operators,
             window_operators,
         }) {
      all = joined(std::move(all), family());
    }
    std::ranges::sort(all, {},
                      [](const Operator& entry) { return std::pair(entry.name, -entry.first_opset); });
    return all;
  }();
  return table;
}

const Operator* find_operator(const Opsets& opsets, const NodeProto& node) {
  const auto opset = opsets.find(node.domain);
  if (opset == opsets.end()) return nullptr;
  for (const Operator& entry : entries_for(node)) {
    if (entry.first_opset <= opset->second) return &entry;
  }
  return nullptr;
}

}  // namespace ingot::onnx
