// `ingot profile` prints each kernel's time beside the roofline, and may write a page or a trace.
#include "cli/inputs.hpp"
#include "cli/profile_views.hpp"

namespace ingot::inline v1 {

// A report's fields have the names of their JSON keys.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport::Kernel, name, operators, main_operators, leading_operator,
                                   origins, operands, result, producers, calls, seconds, share, flops,
                                   flops_per_second, bytes, weight_bytes, bytes_per_second, bound,
                                   roofline_share, hindrance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport::Call, kernel, start, seconds, flops, bytes, live_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport::Bandwidth, working_set_bytes, bytes_per_second)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport::Roofline, flops_per_second, bandwidths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport, target, processor, threads, runs, seconds, flops,
                                   weight_bytes, roofline_share, roofline, kernels, timeline)

}  // namespace ingot::inline v1

namespace ingot::cli {
namespace {

Json take_profile(const Request& request) {
  const Workload workload(request);
  Json report{{"model", std::filesystem::path(request.model).filename().string()},
              {"inputs", describe_inputs(workload.ports, workload.inputs)}};
  report.update(
      nlohmann::json(ingot::profile(workload.program, workload.inputs, workload.options, request.timing)));
  return report;
}

}  // namespace

void profile(const Request& request) {
  const OutputGuard guard(request.model, request.output);
  Json report = take_profile(request);
  // The file comes first, so that a reader who closes the pipe early still gets it.
  if (!request.output.empty()) guard.write(view_for(request.output)(report));
  report.erase("timeline");
  request.json ? print_json(report) : print(profile_table(report));
}

}  // namespace ingot::cli
