// Summaries of models, and the text of a compile's stages.
#include <nlohmann/json.hpp>

#include "api/internals.hpp"
#include "driver/summary.hpp"
#include "ir/graph/dot.hpp"
#include "ir/graph/printer.hpp"
#include "runtime/module/variants.hpp"
#include "runtime/variables.hpp"

namespace ingot::inline v1 {
namespace {

Summary summary_of(const runtime::Signature& signature, std::string json) {
  const runtime::Signature visible = without_variables(signature);
  return {api::publish(signature, visible.inputs), api::publish(signature, visible.outputs),
          api::publish(signature, variable_ports(signature)), std::move(json)};
}

Summary summary_of(const runtime::Image& image) {
  using Json = nlohmann::ordered_json;
  const auto describe_variant = [](const runtime::Image& variant) -> Json {
    const runtime::Contents& contents = variant.contents();
    return {{"target", Json::parse(contents.summary).at("target")},
            {"features", contents.cpu.features},
            {"runs_here", runtime::can_run(contents.cpu, runtime::host_cpu())}};
  };
  Json json = Json::parse(image.contents().summary);
  if (const auto variants = runtime::variants_of(image); variants.size() > 1)
    json["variants"] = mapped(variants, describe_variant);
  return summary_of(image.contents().signature, json.dump(-1, ' ', true, Json::error_handler_t::replace));
}

std::string print_graph(const graph::Function& function, Notation notation) {
  return notation == Notation::dot ? to_dot(function) : to_string(function, {.elide_constants = true});
}

}  // namespace

std::vector<Port> inputs_of(const Program& program, const Options& options) {
  const runtime::Signature signature = api::signature_of(program, options);
  return api::publish(signature, signature.inputs);
}

Summary summarize(const Program& program, const Options& options) {
  const auto [source, remaining] = api::apply_quantization(program, options);
  // Variants and parts are described by their images: a part's real size decides where it goes.
  if (!options.devices.empty() || driver::is_target_list(options.target))
    return summary_of(api::compile_image(source, remaining));
  const driver::Options settings = api::resolve(remaining);
  const driver::Pipeline pipeline(settings);
  const driver::Lowered lowered(driver::specialize(Internals::unwrap(source), settings), settings, pipeline);
  return summary_of(lowered.signature, write_summary(lowered, *pipeline.target, settings));
}

Summary summarize_file(const std::filesystem::path& path, std::optional<std::int64_t> threads) {
  return summary_of(runtime::open_best(path, threads));
}

std::string print_stage(const Program& program, Stage stage, const Options& options, Notation notation) {
  if (stage > Stage::fused && notation == Notation::dot)
    fail("only the stages graph, optimized and fused can be drawn");
  const auto [source, remaining] = api::apply_quantization(program, options);
  // The interpreter runs the graph as imported, so it has that one stage.
  const driver::Options settings =
      api::resolve(stage == Stage::graph ? api::with_cpu_for_interpreter(remaining) : remaining);
  if (stage > Stage::fused) return driver::code_at(stage, Internals::unwrap(source), settings);
  return print_graph(driver::graph_at(stage, Internals::unwrap(source), settings), notation);
}

std::string print_after_passes(const Program& program, const std::vector<std::string>& passes,
                               const Options& options, Notation notation) {
  const auto [source, remaining] = api::apply_quantization(program, options);
  return print_graph(driver::graph_after(passes, Internals::unwrap(source), api::resolve(remaining)),
                     notation);
}

}  // namespace ingot::inline v1
