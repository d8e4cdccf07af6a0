// `ingot show` prints a model's summary, or its IR at a stage or after some passes.
#include "cli/commands.hpp"
#include "cli/json.hpp"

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

std::string name_device(const Json& device) {
  std::string text = device.at("target");
  if (!device.at("number").is_null()) text += " number " + device.at("number").dump();
  if (!device.at("threads").is_null()) text += ", " + count_of(device.at("threads"), "thread");
  text += ", holds " + format_bytes(device.at("bytes"));
  return device.at("memory").is_null() ? text : text + " of " + format_bytes(device.at("memory"));
}

/// Returns text such as `on devices 0, 1, 2.4 MB`.
std::string locate_part(const Json& part) {
  const std::vector<std::int64_t> devices = part.at("devices");
  return fmt::format("on device{} {}, {}", devices.size() > 1 ? "s" : "", fmt::join(devices, ", "),
                     format_bytes(part.at("bytes")));
}

/// Returns text such as `3 conv, 1 add`, with the most frequent operator first.
std::string count_operators(const Json& part, std::string_view separator) {
  std::multimap<std::int64_t, std::string, std::greater<>> ranked;
  for (const auto& [name, count] : part.at("operators").items()) ranked.emplace(count, name);
  if (ranked.empty()) return "copies only";
  return listed(ranked, separator,
                [](const auto& entry) { return fmt::format("{} {}", entry.first, entry.second); });
}

/// Names the first and the last source node of a part.
std::string name_ends(const Json& part, std::string_view separator) {
  const std::vector<std::string> origins = part.at("origins");
  if (origins.size() <= 1) return fmt::format("{:?}", fmt::join(origins, ""));
  return fmt::format("from {:?}{}to {:?}", origins.front(), separator, origins.back());
}

/// Returns text as a label for Graphviz, which reads `\"`, `\\` and `\n` as JSON does, and `&` as HTML does.
std::string as_label(const std::string& text) {
  const std::string literal = Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  return listed(literal, "", [](char letter) { return letter == '&' ? "&amp;" : std::string(1, letter); });
}

/// Returns lines for each device and each part.
std::string list_partition(const Json& summary) {
  std::string text;
  for (const auto& [number, device] : summary.at("devices").items())
    text += labelled("device " + number, name_device(device));
  for (const auto& [number, part] : summary.at("parts").items()) {
    text += labelled("part " + number, locate_part(part) + ": " + count_operators(part, ", "));
    if (!part.at("origins").empty()) text += labelled("", name_ends(part, " "));
    for (const Json& input : part.at("inputs")) {
      if (input.at("from").is_null()) continue;
      text += labelled("", fmt::format("takes {} from part {}", input.at("type").get<std::string>(),
                                       input.at("from").dump()));
    }
  }
  return text;
}

/// Returns a graph for Graphviz: the parts, in a cluster for each device, and the tensors between them.
std::string draw_partition(const Json& summary) {
  std::string text =
      "digraph {\n  newrank=true;\n  node [shape=box, fontname=monospace];\n"
      "  inputs [shape=ellipse];\n  outputs [shape=ellipse];\n";
  for (const auto& [position, device] : summary.at("devices").items()) {
    text += fmt::format("  subgraph cluster{} {{\n    label={};\n", position,
                        as_label(fmt::format("device {}: {}", position, name_device(device))));
    for (const auto& [number, part] : summary.at("parts").items()) {
      if (part.at("devices").front().dump() != position) continue;
      const std::string label = fmt::format("part {}, {}\n{}\n{}", number, locate_part(part),
                                            count_operators(part, "\n"), name_ends(part, "\n"));
      text += fmt::format("    part{} [label={}];\n", number, as_label(label));
    }
    text += "  }\n";
  }
  const auto connect = [&](const Json& from, const std::string& to, const std::string& label) {
    text += fmt::format("  {} -> {} [label={}];\n", from.is_null() ? "inputs" : "part" + from.dump(), to,
                        as_label(printable(label)));
  };
  for (const auto& [number, part] : summary.at("parts").items()) {
    for (const Json& input : part.at("inputs")) connect(input.at("from"), "part" + number, input.at("type"));
  }
  for (const Json& output : summary.at("outputs")) connect(output.at("from"), "outputs", output.at("name"));
  return text + "}\n";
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
