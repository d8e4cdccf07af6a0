#include "driver/summary.hpp"

#include <nlohmann/json.hpp>

#include "ir/instr/footprint.hpp"
#include "ir/ops/control.hpp"
#include "runtime/variables.hpp"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const instr::Footprint& footprint) {
  if (footprint.bytes.is_constant()) return footprint.bytes.value();
  return to_string(footprint);
}

Json describe_kernels(const Lowered& lowered) {
  Json kernels = Json::array();
  for (const graph::Node* node : all_nodes(*lowered.function.body)) {
    if (node->as<ops::Fused>() == nullptr) continue;
    kernels.push_back({{"name", lowered.routines.kernels[lowered.typical_kernels.at(node)].name},
                       {"operators", ops::operators_in(*node)},
                       {"origins", node->origins},
                       {"result", to_string(node->result()->type())}});
  }
  return kernels;
}

}  // namespace

Json describe_ports(const runtime::Signature& signature, const std::vector<runtime::Port>& ports) {
  const auto describe_dim = [&](const runtime::Extent& dim) -> Json {
    if (const auto* number = std::get_if<std::int64_t>(&dim)) return *number;
    return describe(signature, dim);
  };
  return mapped(ports, [&](const runtime::Port& port) -> Json {
    if (!port.data_type.empty()) return {{"name", port.name}, {"data_type", port.data_type}};
    return {
        {"name", port.name}, {"dtype", to_string(port.dtype)}, {"shape", mapped(port.dims, describe_dim)}};
  });
}

std::string write_summary(const Lowered& lowered, const Target& target, const Options& options) {
  const runtime::Signature& signature = lowered.signature;
  const instr::Program& program = lowered.program;
  const auto fix = [&](const Dim& bytes) {
    const Dim for_threads = substitute(bytes, instr::workers(), options.summary_threads);
    return options.summary_has_numbers ? Dim(estimate(for_threads)) : for_threads;
  };
  const Json description{
      {"target", target.name()},
      {"inputs", describe_ports(signature, without_variables(signature).inputs)},
      {"outputs", describe_ports(signature, without_variables(signature).outputs)},
      {"variables", describe_ports(signature, variable_ports(signature))},
      {"kernels", describe_kernels(lowered)},
      {"weight_bytes", program.weight_bytes.value()},
      {"workspace_bytes", to_json(instr::workspace_of(program, fix))},
      {"peak_bytes", to_json(instr::peak_of(program, instr::Scratch::included, fix))},
      {"peak_tensor_bytes", to_json(instr::peak_of(program, instr::Scratch::excluded, fix))}};
  return description.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace ingot::driver
