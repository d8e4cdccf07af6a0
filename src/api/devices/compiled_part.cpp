#include "api/devices/compiled_part.hpp"

#include <nlohmann/json.hpp>

#include "driver/call_signature.hpp"
#include "driver/summary.hpp"
#include "runtime/module/container.hpp"
#include "runtime/variables.hpp"
#include "transform/partition/layouts.hpp"

namespace ingot::api {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& summary) { return summary.dump(-1, ' ', true, Json::error_handler_t::replace); }

/// Returns the index of the part that produces an edge, or JSON null if the caller supplies it.
Json source_of(runtime::EdgeId edge, const runtime::Signature& signature,
               const std::vector<CompiledPart>& parts) {
  Json source;
  runtime::EdgeId first = runtime::first_part_output_edge(signature);
  for (std::size_t part = 0; edge >= first; ++part) {
    source = part;
    first += parts[part].subgraph->boundary.exports.size();
  }
  return source;
}

Json describe_part(const CompiledPart& part, const runtime::Signature& signature,
                   const std::vector<CompiledPart>& parts) {
  const partition::Subgraph& subgraph = *part.subgraph;
  std::map<std::string_view, std::int64_t> operators;
  std::set<std::string_view> seen;
  Json origins = Json::array();
  for (const graph::Node* node : subgraph.nodes) {
    ++operators[node->op()->name()];
    for (const std::string& origin : node->origins) {
      if (seen.insert(origin).second) origins.push_back(origin);
    }
  }
  Json inputs = Json::array();
  for (std::size_t i = 0; i < subgraph.edges.size(); ++i) {
    const auto* tensor = std::get_if<partition::BoundaryTensor>(&subgraph.boundary.imports[i]);
    const std::string type = tensor != nullptr
                                 ? to_string(partition::packed_type(tensor->value->type(), tensor->layout))
                                 : "dim " + std::get<Dim>(subgraph.boundary.imports[i]).name();
    inputs.push_back({{"from", source_of(subgraph.edges[i], signature, parts)}, {"type", type}});
  }
  return {{"devices", part.devices},
          {"bytes", part.bytes},
          {"inputs", inputs},
          {"operators", operators},
          {"origins", origins}};
}

}  // namespace

runtime::Image image_of(const ForeignBinary& binary, const Part& part, const std::string& target) {
  const graph::Function& function = Internals::unwrap(part.graph).main();
  const auto packed = [](const std::vector<graph::Value*>& values, const std::vector<Layout>& layouts) {
    std::vector<TensorType> types = graph::types_of(values);
    for (std::size_t i = 0; i < types.size(); ++i) types[i] = partition::packed_type(types[i], layouts[i]);
    return types;
  };
  const std::string summary = dump({{"target", target},
                                    {"kernels", Json::array()},
                                    {"weight_bytes", binary.weights.size()},
                                    {"workspace_bytes", binary.workspace_bytes}});
  runtime::ImageWriter writer(
      {.signature = driver::signature_of(function, packed(function.body->arguments(), part.input_layouts),
                                         packed(function.body->results(), part.output_layouts)),
       .summary = summary,
       .device = {target, runtime::as_text(binary.program)}},
      binary.weights.size());
  std::ranges::copy(binary.weights, writer.weights().begin());
  return std::move(writer).finish();
}

std::int64_t bytes_held_by(const runtime::Image& image) {
  const Json summary = Json::parse(image.contents().summary);
  return summary.at("weight_bytes").get<std::int64_t>() + summary.at("workspace_bytes").get<std::int64_t>();
}

std::int64_t bytes_on(std::size_t device, const std::vector<CompiledPart>& parts) {
  std::int64_t bytes = 0;
  for (const CompiledPart& part : parts) bytes += contains(part.devices, device) ? part.bytes : 0;
  return bytes;
}

std::string summarize_cut(const runtime::Signature& signature, const runtime::PartitionPlan& plan,
                          const std::vector<CompiledPart>& parts) {
  Json summary{{"target", join(mapped(plan.devices, [](const Device& device) { return device.target; }))},
               {"inputs", driver::describe_ports(signature, without_variables(signature).inputs)},
               {"outputs", driver::describe_ports(signature, without_variables(signature).outputs)},
               {"variables", driver::describe_ports(signature, variable_ports(signature))},
               {"kernels", Json::array()},
               {"weight_bytes", 0},
               {"workspace_bytes", 0},
               {"devices", Json::array()},
               {"parts", Json::array()}};
  for (std::size_t i = 0; i < plan.outputs.size(); ++i)
    summary["outputs"][i]["from"] = source_of(plan.outputs[i], signature, parts);
  for (const Device& device : plan.devices) {
    const auto setting = [](std::optional<std::int64_t> value) { return value ? Json(*value) : Json(); };
    summary["devices"].push_back({{"target", device.target},
                                  {"number", setting(device.number)},
                                  {"threads", setting(device.threads)},
                                  {"memory", setting(device.memory)},
                                  {"bytes", bytes_on(summary["devices"].size(), parts)}});
  }
  for (const CompiledPart& part : parts) {
    const Json own = Json::parse(part.image.contents().summary);
    for (Json kernel : own.at("kernels")) {
      kernel["part"] = summary["parts"].size();
      summary["kernels"].push_back(std::move(kernel));
    }
    for (const char* size : {"weight_bytes", "workspace_bytes"})
      summary[size] = summary[size].get<std::int64_t>() + own.at(size).get<std::int64_t>();
    summary["parts"].push_back(describe_part(part, signature, parts));
  }
  return dump(summary);
}

}  // namespace ingot::api
