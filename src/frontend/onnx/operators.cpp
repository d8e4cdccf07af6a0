#include "frontend/onnx/operators.hpp"

namespace ingot::onnx {

std::span<const Operator> entries_named(std::string_view name) {
  const Operators& all = all_operators();
  return {std::ranges::lower_bound(all, name, std::less(), &Operator::name),
          std::ranges::upper_bound(all, name, std::less(), &Operator::name)};
}

std::string full_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type) : fmt::format("{}.{}", node.domain, node.op_type);
}

const Operators& all_operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto family : {
             activation_operators,
             attention_operators,
             cast_operators,
             control_operators,
             detection_operators,
             elementwise_operators,
             generator_operators,
             indexing_operators,
             linear_attention_operators,
             loss_operators,
             matrix_operators,
             microsoft_attention_operators,
             microsoft_fused_operators,
             microsoft_quantization_operators,
             normalization_operators,
             packing_operators,
             quantization_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             sampling_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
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
  return opset != opsets.end() ? find_operator(full_name(node), opset->second) : nullptr;
}

const Operator* find_operator(std::string_view name, std::int64_t opset) {
  for (const Operator& entry : entries_named(name)) {
    if (entry.first_opset <= opset) return &entry;
  }
  return nullptr;
}

}  // namespace ingot::onnx
