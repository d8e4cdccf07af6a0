#include "cli/quantization_report.hpp"

#include <algorithm>
#include <span>

namespace ingot::cli {
namespace {

using Layer = QuantizationReport::Layer;
using Output = QuantizationReport::Output;

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

std::string percentage(std::optional<double> share) {
  return share ? fmt::format("{:.2f}%", 100 * *share) : "-";
}

std::string describe(const Layer& layer) {
  return layer.precision + (layer.float_because.empty() ? "" : " (" + layer.float_because + ")");
}

}  // namespace

Json to_json(const QuantizationReport& report) {
  const auto layers = json_array(report.layers, [](const Layer& layer) -> Json {
    return {{"nodes", layer.nodes},
            {"operator", layer.operator_name},
            {"weights", layer.weights},
            {"precision", layer.precision},
            {"float_because", null_if_empty(layer.float_because)},
            {"weight_error", or_null(layer.weight_error)},
            {"error", or_null(layer.error)},
            {"sensitivity", or_null(layer.sensitivity)}};
  });
  const auto outputs = json_array(report.outputs, [](const Output& output) -> Json {
    return {
        {"name", output.name}, {"error", output.error}, {"top1_agreement", or_null(output.top1_agreement)}};
  });
  return {{"layers", layers}, {"outputs", outputs}, {"runs", report.runs}};
}

std::string summary_of(const QuantizationReport& report) {
  constexpr std::size_t most_outputs = 4;
  std::map<std::string, std::int64_t> counts;
  for (const Layer& layer : report.layers) ++counts[describe(layer)];
  if (counts.empty()) return labelled("layers", "none has float weights to quantize");
  const auto count_kind = [](const auto& kind) { return fmt::format("{} in {}", kind.second, kind.first); };
  std::string text = labelled("layers", listed(counts, ", ", count_kind));

  if (const auto worst = std::ranges::max(report.layers, {}, &Layer::weight_error).weight_error)
    text += labelled("weights", fmt::format("off by up to {}", percentage(worst)));
  if (report.outputs.empty())
    return text + labelled("outputs", "not measured; that takes --calibration with data");
  for (const Output& output :
       std::span(report.outputs).first(std::min(report.outputs.size(), most_outputs))) {
    const std::string top =
        output.top1_agreement ? ", top-1 agrees in " + percentage(output.top1_agreement) : "";
    text += labelled("output", fmt::format("{}: off by {}{}", output.name, percentage(output.error), top));
  }
  if (report.outputs.size() > most_outputs) {
    const auto rest = std::span(report.outputs).subspan(most_outputs);
    text += labelled("output", fmt::format("{} more: off by up to {}", rest.size(),
                                           percentage(std::ranges::max(rest, {}, &Output::error).error)));
  }
  return text + labelled("measured", fmt::format("against f32, in {} on the calibration data",
                                                 count_of(report.runs, "run")));
}

std::string table_of_layers(const QuantizationReport& report) {
  if (report.layers.empty()) return "";
  constexpr auto line = "{:<8}{:>11}  {:<20}{:>13}{:>9}{:>13}  {}\n";
  std::string text =
      fmt::format(line, "layer", "weights", "precision", "weight error", "error", "sensitivity", "nodes");
  for (const Layer& layer : report.layers) {
    text +=
        fmt::format(line, layer.operator_name, layer.weights, describe(layer), percentage(layer.weight_error),
                    percentage(layer.error), percentage(layer.sensitivity), printable(listed(layer.nodes)));
  }
  return text + "\n";
}

}  // namespace ingot::cli
