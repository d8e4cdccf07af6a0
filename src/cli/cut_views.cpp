#include "cli/cut_views.hpp"

#include "cli/terminal.hpp"
#include "ir/graph/dot.hpp"
#include "support/containers.hpp"

namespace ingot::cli {
namespace {

std::string name_device(const Json& device) {
  std::string text = device.at("target");
  if (!device.at("number").is_null()) text += " number " + device.at("number").dump();
  if (!device.at("threads").is_null()) text += ", " + count_of(device.at("threads"), "thread");
  text += ", holds " + format_bytes(device.at("bytes"));
  return device.at("memory").is_null() ? text : text + " of " + format_bytes(device.at("memory"));
}

std::string name_hosts(const Json& part) {
  const Json& devices = part.at("devices");
  return fmt::format("device{} {}", devices.size() > 1 ? "s" : "",
                     join(mapped(devices, [](const Json& device) { return device.dump(); })));
}

/// The most frequent first.
std::vector<std::string> count_operators(const Json& part) {
  std::multimap<std::int64_t, std::string, std::greater<>> ranked;
  for (const auto& [name, count] : part.at("operators").items()) ranked.emplace(count, name);
  if (ranked.empty()) return {"copies only"};
  return mapped(ranked, [](const auto& entry) { return fmt::format("{} {}", entry.first, entry.second); });
}

/// Its first and last source nodes.
std::vector<std::string> name_ends(const Json& part) {
  const std::vector<std::string> origins = part.at("origins");
  if (origins.size() <= 1) return mapped(origins, quote);
  return {"from " + quote(origins.front()), "to " + quote(origins.back())};
}

}  // namespace

std::string list_cut(const Json& summary) {
  std::string text;
  for (const auto& [number, device] : summary.at("devices").items())
    text += labelled("device " + number, name_device(device));
  for (const auto& [number, part] : summary.at("parts").items()) {
    text +=
        labelled("part " + number, fmt::format("on {}, {}: {}", name_hosts(part),
                                               format_bytes(part.at("bytes")), join(count_operators(part))));
    if (!name_ends(part).empty()) text += labelled("", join(name_ends(part), " "));
    for (const Json& input : part.at("inputs")) {
      if (input.at("from").is_null()) continue;
      text += labelled("", fmt::format("takes {} from part {}", input.at("type").get<std::string>(),
                                       input.at("from").dump()));
    }
  }
  return text;
}

std::string draw_cut(const Json& summary) {
  using graph::dot_label;
  std::string text =
      "digraph {\n  newrank=true;\n  node [shape=box, fontname=monospace];\n"
      "  inputs [shape=ellipse];\n  outputs [shape=ellipse];\n";
  for (const auto& [position, device] : summary.at("devices").items()) {
    text += fmt::format("  subgraph cluster{} {{\n    label={};\n", position,
                        dot_label({fmt::format("device {}: {}", position, name_device(device))}));
    for (const auto& [number, part] : summary.at("parts").items()) {
      if (part.at("devices").front().dump() != position) continue;
      const std::string title =
          fmt::format("part {}, on {}, {}", number, name_hosts(part), format_bytes(part.at("bytes")));
      text += fmt::format("    part{} [label={}];\n", number,
                          dot_label(joined(joined({title}, count_operators(part)), name_ends(part))));
    }
    text += "  }\n";
  }
  const auto connect = [&](const Json& from, const std::string& to, const std::string& label) {
    text += fmt::format("  {} -> {} [label={}];\n", from.is_null() ? "inputs" : "part" + from.dump(), to,
                        dot_label({label}));
  };
  for (const auto& [number, part] : summary.at("parts").items()) {
    for (const Json& input : part.at("inputs")) connect(input.at("from"), "part" + number, input.at("type"));
  }
  for (const Json& output : summary.at("outputs"))
    connect(output.at("from"), "outputs", spell_name(output.at("name").get<std::string>()));
  return text + "}\n";
}

}  // namespace ingot::cli
