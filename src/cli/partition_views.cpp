#include "cli/partition_views.hpp"

#include <map>

namespace ingot::cli {
namespace {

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

}  // namespace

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

}  // namespace ingot::cli
