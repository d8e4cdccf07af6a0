#include "driver/measure/profile.hpp"

#include "api/internals.hpp"
#include "cli/json.hpp"
#include "cli/profile_views.hpp"
#include "cli/workload.hpp"
#include "support/file.hpp"

namespace ingot::cli {
namespace {

constexpr std::int64_t fewest_profiled_runs = 5;

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : 0; }

Json describe_kernels(const std::vector<measure::Site>& sites, const measure::Profile& profile) {
  double total = 0;
  for (const auto& row : profile.rows) total += row.tally.seconds;
  Json kernels = Json::array();
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const auto& [tally, arithmetic_seconds, memory_seconds] = profile.rows[i];
    const double bytes = tally.weight_bytes + tally.activation_bytes;
    kernels.push_back(
        {{"name", sites[i].kernel},
         {"operators", sites[i].operators},
         {"main_operators", sites[i].main_operators},
         {"origins", sites[i].origins},
         {"operands", sites[i].operand_types},
         {"result", sites[i].result_type},
         {"producers", sites[i].producers},
         {"calls", tally.calls},
         {"seconds", tally.seconds},
         {"share", ratio(tally.seconds, total)},
         {"flops", tally.operations},
         {"flops_per_second", ratio(tally.operations, tally.seconds)},
         {"bytes", bytes},
         {"weight_bytes", tally.weight_bytes},
         {"bytes_per_second", ratio(bytes, tally.seconds)},
         {"bound", arithmetic_seconds > memory_seconds ? "compute" : "memory"},
         {"roofline_share", ratio(std::max(arithmetic_seconds, memory_seconds), tally.seconds)}});
  }
  return kernels;
}

Json describe(const measure::Roofline& roofline) {
  const auto describe_bandwidth = [](const measure::Roofline::Bandwidth& bandwidth) -> Json {
    return {{"working_set_bytes", bandwidth.working_set}, {"bytes_per_second", bandwidth.bytes_per_second}};
  };
  return {{"flops_per_second", roofline.operations_per_second},
          {"bandwidths", mapped(roofline.bandwidths, describe_bandwidth)}};
}

Json describe(const measure::Event& event) {
  const auto& [operations, performed_operations, weight_bytes, activation_bytes, live_bytes] = event.figures;
  return {{"kernel", event.site},
          {"start", event.start},
          {"seconds", event.seconds},
          {"flops", operations},
          {"bytes", weight_bytes + activation_bytes},
          {"live_bytes", live_bytes}};
}

Json describe(const Request& request, const Workload& workload, const measure::TimedModel& model,
              const measure::Profile& profile) {
  double operations = 0;
  double least_seconds = 0;
  for (const auto& row : profile.rows) {
    operations += row.tally.operations;
    least_seconds += std::max(row.arithmetic_seconds, row.memory_seconds);
  }
  return {{"model", std::filesystem::path(request.model).filename().string()},
          {"target", workload.pipeline.target->name()},
          {"processor", workload.pipeline.target->cpu_for("`ingot profile`").tuning},
          {"threads", workload.threads},
          {"inputs", workload.describe_inputs()},
          {"runs", profile.runs},
          {"seconds", profile.seconds},
          {"flops", operations},
          {"weight_bytes", model.module().image().weights().size()},
          {"roofline_share", ratio(least_seconds, profile.seconds)},
          {"roofline", describe(profile.roofline)},
          {"kernels", describe_kernels(model.sites(), profile)}};
}

/// The report, and its timeline.
std::pair<Json, Json> take_profile(const Request& request) {
  const Workload workload(request);
  const cpu::Target& processor = workload.pipeline.target->cpu_for("`ingot profile`");
  measure::TimedModel model(driver::specialize(workload.program, workload.options), workload.options,
                            workload.pipeline, workload.threads);
  const std::vector<runtime::Input> inputs = api::as_inputs(workload.inputs);
  workload.source.progress("warming up");
  for (std::int64_t run = 0; run < request.warmup; ++run) model.run(inputs);

  workload.source.progress("timing");
  const measure::Profile profile =
      measure::profile(model, inputs, processor, [&](std::int64_t runs, double seconds) {
        if (request.runs) return runs < *request.runs;
        return runs < fewest_profiled_runs || (runs < most_profiled_runs && seconds < request.seconds);
      });
  return {describe(request, workload, model, profile),
          mapped(profile.events, [](const measure::Event& event) { return describe(event); })};
}

}  // namespace

void profile(const Request& request) {
  const OutputGuard guard(request);
  auto [report, timeline] = take_profile(request);
  // The file comes first, so that a reader who closes the pipe early still gets it.
  if (!request.output.empty()) {
    Json whole = report;
    whole["timeline"] = std::move(timeline);
    const std::string text = view_for(request.output)(whole);
    write_file(request.output, std::as_bytes(std::span(text)));
  }
  if (request.json) return print_json(report);
  print(profile_table(report));
}

}  // namespace ingot::cli
