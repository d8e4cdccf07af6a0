// PyTorch's newer exporter marks each initializer as a parameter, a buffer or a constant, and records in each
// node the FX node that it came from. By default an optimizer then runs, which leaves two kinds of trace:
//
// - A tensor that it computed from others, such as a convolution's weight times a batch norm's scale, has no
//   mark. Constant folding also lists the sources.
// - A parameter that replaced an equal one is read by a node whose FX text does not mention it:
//
//     Add(sum, a.bias)   from   %linear_1 = aten.linear(%linear, %p_b_weight, %p_b_bias)
#include "frontend/onnx/weight_roles.hpp"

#include <algorithm>
#include <ranges>

#include "ir/ops/generators.hpp"

namespace ingot::onnx {
namespace {

constexpr auto signature_key = "pkg.torch.export.ExportedProgram.graph_signature";
constexpr auto kind_key = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr auto fx_name_key = "pkg.torch.onnx.original_node_name";
constexpr auto fx_text_key = "pkg.torch.onnx.fx_node";
constexpr auto folded_from_key = "pkg.onnxscript.optimizer.folded_from";

std::string_view metadata_entry(const Metadata& metadata, std::string_view key) {
  const auto found = metadata.find(key);
  return found != metadata.end() ? found->second : "";
}

bool has_substring(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Whether a node's FX text takes `fx_name` as an argument. A node without that text is assumed to take it.
bool has_fx_argument(const NodeProto& node, std::string_view fx_name) {
  const std::string_view text = metadata_entry(node.metadata, fx_text_key);
  return text.empty() || std::ranges::any_of(std::string_view(",)]}"), [&](char end) {
           return has_substring(text, fmt::format("%{}{}", fx_name, end));
         });
}

/// `sources` is a Python list such as `['a.weight', 'val_3']`. `signature` has a line such as
/// `p_a_weight: PARAMETER target='a.weight'` for each parameter.
bool lists_parameter(std::string_view sources, std::string_view signature) {
  return std::ranges::any_of(std::views::split(sources, '\''), [&](const auto& piece) {
    return has_substring(signature,
                         fmt::format("PARAMETER target='{}'", std::string(piece.begin(), piece.end())));
  });
}

std::string_view exported_role(const TensorProto& tensor, const Metadata& marks,
                               const std::vector<const NodeProto*>& readers, std::string_view signature) {
  const bool is_shared = readers.size() > 1;
  if (const std::string_view kind = metadata_entry(marks, kind_key); !kind.empty()) {
    if (kind != "PARAMETER") return ops::role::frozen;
    const auto expects_it = [&](const NodeProto* reader) {
      return has_fx_argument(*reader, metadata_entry(marks, fx_name_key));
    };
    return is_shared && !std::ranges::all_of(readers, expects_it) ? ops::role::merged : ops::role::parameter;
  }
  // A scalar without sources is a literal of the module's code.
  const std::string_view sources = metadata_entry(marks, folded_from_key);
  if (sources.empty() ? tensor.dims.empty() : !lists_parameter(sources, signature)) return ops::role::frozen;
  return is_shared ? ops::role::merged : ops::role::folded;
}

}  // namespace

WeightRoles::WeightRoles(const ModelProto& model)
    : is_torchscript_(model.producer == "pytorch" && !model.graph.metadata.contains(signature_key)) {
  const GraphProto& graph = model.graph;
  const std::string_view signature = metadata_entry(graph.metadata, signature_key);
  if (signature.empty()) return;
  std::map<std::string_view, Metadata> marks;
  for (const ValueInfoProto& value : joined(graph.inputs, graph.value_info)) {
    marks[value.name].insert(value.metadata.begin(), value.metadata.end());
  }
  std::map<std::string_view, std::vector<const NodeProto*>> readers;
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view input : node.inputs) readers[input].push_back(&node);
  }
  for (const TensorProto& tensor : graph.initializers)
    roles_[tensor.name] = exported_role(tensor, marks[tensor.name], readers[tensor.name], signature);
}

std::string_view WeightRoles::role_of(std::string_view name) const {
  // A parameter or a buffer keeps its name. What the exporter computes has one such as `onnx::Conv_51`.
  if (is_torchscript_) return name.starts_with("onnx::") ? ops::role::folded : "";
  const auto found = roles_.find(name);
  return found != roles_.end() ? found->second : "";
}

}  // namespace ingot::onnx
