#include "driver/module_writer.hpp"

#include <nlohmann/json.hpp>

#include "backend/cpu/host/host.hpp"
#include "backend/gpu/device_code.hpp"
#include "ir/instr/footprint.hpp"
#include "ir/instr/passes.hpp"
#include "ir/ops/control.hpp"
#include "runtime/variables.hpp"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const instr::Footprint& footprint) {
  if (footprint.bytes.is_constant()) return footprint.bytes.value();
  return to_string(footprint);
}

Dim as_summarized(const Options& options, Dim bytes) {
  bytes = substitute(bytes, instr::workers(), options.summary_threads);
  if (!options.summary_dims) return bytes;
  for (const auto& [name, value] : *options.summary_dims) bytes = substitute(bytes, Dim::symbol(name), value);
  return estimate(bytes);
}

Json describe_kernels(const graph::Function& function, const CodeGenerator& generator) {
  Json kernels = Json::array();
  for_each_block(*function.body, [&](const graph::Block& block) {
    for (const graph::Node& node : block.nodes()) {
      if (node.as<ops::Fused>() == nullptr) continue;
      kernels.push_back({{"name", cpu::kernel_name(generator.kernel_of(node))},
                         {"operators", ops::operators_in(node)},
                         {"origins", node.origins},
                         {"result", to_string(node.result()->type())}});
    }
  });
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

runtime::Image write_module(const runtime::Signature& signature, const graph::Function& function,
                            const instr::Program& program, const CodeGenerator& generator,
                            const Pipeline& pipeline, const Options& options, std::string_view code) {
  const cpu::Target& target = pipeline.target;
  const std::string kernels =
      pipeline.device ? gpu::device_code(*pipeline.device, generator.device_source()) : "";
  const runtime::DeviceCode device{pipeline.device ? std::string_view(pipeline.device->name) : "", kernels};
  const auto fix = [&](const Dim& bytes) { return as_summarized(options, bytes); };
  const Json description{
      {"target", pipeline.device ? pipeline.device->name : target.name},
      {"inputs", describe_ports(signature, without_variables(signature).inputs)},
      {"outputs", describe_ports(signature, without_variables(signature).outputs)},
      {"variables", describe_ports(signature, variable_ports(signature))},
      {"kernels", describe_kernels(function, generator)},
      {"weight_bytes", program.weight_bytes.value()},
      {"workspace_bytes", to_json(instr::workspace_of(program, fix))},
      {"peak_bytes", to_json(instr::peak_of(program, instr::Scratch::included, fix))},
      {"peak_tensor_bytes", to_json(instr::peak_of(program, instr::Scratch::excluded, fix))}};
  const std::string summary = description.dump(-1, ' ', true, Json::error_handler_t::replace);

  runtime::ImageWriter writer({signature,
                               {std::string(to_string(target.architecture)), target.features},
                               std::as_bytes(std::span(code)),
                               summary,
                               device},
                              program.weight_bytes.value());
  instr::copy_weights(program, writer.weights().data());
  return std::move(writer).finish();
}

}  // namespace ingot::driver
