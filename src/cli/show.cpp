// `ingot show` prints a model's summary, or its IR at a stage or after some passes.
#include "cli/commands.hpp"
#include "cli/partition_views.hpp"

namespace ingot::cli {
namespace {

/// Returns a string without its quotes, a list of those, or any other value as JSON.
std::string unquoted(const Json& value) {
  if (value.is_array()) return listed(value, ", ", unquoted);
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

/// Formats a size, which is a number or a formula of the symbolic dims.
std::string format_size(const Json& bytes) {
  if (bytes.is_number()) return format_bytes(bytes.get<std::int64_t>());
  const std::string formula = unquoted(bytes);
  return formula.find(" where ") == std::string::npos ? formula + " bytes"
                                                      : "a long formula of the dims; see --json";
}

std::string text_of_summary(const Summary& summary, const Json& json) {
  std::string text;
  const auto row = [&](std::string_view label, const std::string& value) { text += labelled(label, value); };
  const auto ports = [&](std::string_view label, const std::vector<Port>& list) {
    for (const Port& port : list) row(label, port.name + ": " + type_of(port));
  };
  row("target", unquoted(json.at("target")));
  for (const Json& variant : json.value("variants", Json::array()))
    row("variant", unquoted(variant.at("target")) + (variant.at("runs_here") ? "" : " (not for this CPU)"));
  ports("input", summary.inputs);
  ports("output", summary.outputs);
  ports("variable", summary.variables);
  row("weights", format_size(json.at("weight_bytes")));
  row("workspace", format_size(json.at("workspace_bytes")));
  if (json.contains("peak_bytes")) {
    row("live peak", format_size(json.at("peak_bytes")));
    row("  tensors", format_size(json.at("peak_tensor_bytes")));
  }
  if (json.contains("parts")) text += list_partition(json);
  row("kernels", std::to_string(json.at("kernels").size()));
  for (const Json& kernel : json.at("kernels")) {
    const std::string part = kernel.contains("part") ? "part " + unquoted(kernel.at("part")) + ", " : "";
    text += fmt::format("  {}{}: {} -> {}\n", part, unquoted(kernel.at("name")),
                        unquoted(kernel.at("operators")), unquoted(kernel.at("result")));
  }
  return text;
}

std::string text_of_ir(const Request& request) {
  const Source source(request);
  const Notation notation = request.dot ? Notation::dot : Notation::text;
  if (!request.passes.empty())
    return print_after_passes(source.program, request.passes, source.options, notation);
  return print_stage(source.program, request.stage.value_or(Stage::graph), source.options, notation);
}

Summary summarize_model(const Request& request) {
  if (takes_compiled_model(request)) return summarize_file(request.model, request.options.threads);
  const Source source(request);
  return summarize(source.program, source.options);
}

}  // namespace

void show(const Request& request) {
  // By itself, --dot draws the partition of a model that may have one, and otherwise the graph.
  const bool may_have_parts = !request.options.devices.empty() || is_compiled(request.model);
  if (request.stage || !request.passes.empty() || (request.dot && !may_have_parts))
    return print(printable(text_of_ir(request), "\n\t"));

  const Summary summary = summarize_model(request);
  const Json json = Json::parse(summary.json);
  if (!request.dot) return request.json ? print_json(json) : print(text_of_summary(summary, json));
  if (!json.contains("parts"))
    throw Error(request.model + " is compiled already, and has no graph or parts to draw");
  print(printable(draw_partition(json), "\n"));
}

}  // namespace ingot::cli
