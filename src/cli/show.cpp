#include "api/internals.hpp"
#include "cli/commands.hpp"
#include "cli/cut_views.hpp"
#include "driver/call_signature.hpp"
#include "driver/targets/target_list.hpp"
#include "ir/graph/dot.hpp"
#include "ir/graph/printer.hpp"
#include "runtime/module/variants.hpp"
#include "runtime/variables.hpp"

namespace ingot::cli {
namespace {

/// A string without its quotes, a list of those, or any other value as JSON.
std::string unquoted(const Json& value) {
  if (value.is_array()) return join(mapped(value, unquoted));
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

std::string plain_bytes(const Json& bytes) {
  if (bytes.is_number()) return format_bytes(bytes.get<std::int64_t>());
  const std::string formula = unquoted(bytes);
  return formula.find(" where ") == std::string::npos ? formula + " bytes"
                                                      : "a long formula of the dims; see --json";
}

Json describe_variant(const runtime::Image& variant) {
  const runtime::Contents& contents = variant.contents();
  return {{"target", Json::parse(contents.summary).at("target")},
          {"features", contents.cpu.features},
          {"runs_here", runtime::can_run(contents.cpu, runtime::host_cpu())}};
}

std::string text_of_summary(const runtime::Signature& signature, const Json& summary) {
  std::string text;
  const auto row = [&](std::string_view label, const std::string& value) { text += labelled(label, value); };
  const auto ports = [&](std::string_view label, const std::vector<runtime::Port>& list) {
    for (const runtime::Port& port : list) row(label, port.name + ": " + describe(signature, port));
  };
  row("target", unquoted(summary.at("target")));
  for (const Json& variant : summary.value("variants", Json::array()))
    row("variant", unquoted(variant.at("target")) + (variant.at("runs_here") ? "" : " (not for this CPU)"));
  ports("input", without_variables(signature).inputs);
  ports("output", without_variables(signature).outputs);
  ports("variable", variable_ports(signature));
  row("weights", plain_bytes(summary.at("weight_bytes")));
  row("workspace", plain_bytes(summary.at("workspace_bytes")));
  if (summary.contains("peak_bytes")) {
    row("live peak", plain_bytes(summary.at("peak_bytes")));
    row("  tensors", plain_bytes(summary.at("peak_tensor_bytes")));
  }
  if (summary.contains("parts")) text += list_cut(summary);
  row("kernels", std::to_string(summary.at("kernels").size()));
  for (const Json& kernel : summary.at("kernels")) {
    const std::string part = kernel.contains("part") ? "part " + unquoted(kernel.at("part")) + ", " : "";
    text += fmt::format("  {}{}: {} -> {}\n", part, unquoted(kernel.at("name")),
                        unquoted(kernel.at("operators")), unquoted(kernel.at("result")));
  }
  return text;
}

std::string text_of_stage(const Request& request) {
  const Source source(request);
  const graph::Program& program = Internals::unwrap(source.program);
  const driver::Options options = Internals::unwrap(source.options);
  const driver::Stage stage = request.stage.value_or(driver::Stage::graph);
  if (stage > driver::Stage::fused) return driver::code_at(stage, program, options);
  const graph::Function function = [&] {
    if (!request.passes.empty()) return driver::graph_after(request.passes, program, options);
    const bool is_interpreted = stage == driver::Stage::graph && options.target == "interpreter";
    return is_interpreted ? driver::prepare_for_interpreter(program, options)
                          : driver::graph_at(stage, program, options);
  }();
  return request.dot ? to_dot(function) : to_string(function, {.elide_constants = true});
}

}  // namespace

void show(const Request& request) {
  const bool may_be_cut = !request.options.devices.empty() || api::is_compiled(request.model);
  if (request.stage || !request.passes.empty() || (request.dot && !may_be_cut))
    return print(printable(text_of_stage(request), "\n\t"));
  if (!may_be_cut && !driver::is_target_list(request.options.target)) {
    const Source source(request);
    const driver::Options options = Internals::unwrap(source.options);
    const driver::Pipeline pipeline(options);
    graph::Function function = driver::specialize(Internals::unwrap(source.program), options);
    const runtime::Signature signature = driver::signature_of(function);
    const Json summary = Json::parse(driver::summarize(std::move(function), options, pipeline));
    return request.json ? print_json(summary) : print(text_of_summary(signature, summary));
  }
  const runtime::Image image = open_image(request);
  Json summary = Json::parse(image.contents().summary);
  if (request.dot) {
    if (!summary.contains("parts"))
      fail("{} is compiled already, and has no graph or cut to draw", request.model);
    return print(printable(draw_cut(summary), "\n"));
  }
  if (const auto variants = runtime::variants_of(image); variants.size() > 1)
    summary["variants"] = mapped(variants, describe_variant);
  if (request.json) return print_json(summary);
  print(text_of_summary(image.contents().signature, summary));
}

}  // namespace ingot::cli
