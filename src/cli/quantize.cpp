// `ingot calibrate` and `ingot quantize`.
#include "cli/commands.hpp"
#include "cli/quantization_report.hpp"

namespace ingot::cli {

void calibrate(const Request& request) {
  const OutputGuard guard(request.model, request.output);
  const CalibrationProfile profile = [&] {
    const Source source(request);
    return ingot::calibrate(source.program, source.options);
  }();
  profile.save(request.output);
  if (request.json) return print_json({{"output", request.output}, {"runs", profile.runs()}});
  print(fmt::format("wrote {}, from {}\n", printable(request.output), count_of(profile.runs(), "run")));
}

void quantize(const Request& request) {
  const OutputGuard guard(request.model, request.output);
  const auto [program, report] = [&] {
    const Source source(request);
    return ingot::quantize(source.program, source.options);
  }();
  if (!request.output.empty()) program.save(request.output);
  if (request.json) return print_json(to_json(report));
  print(table_of_layers(report) + summary_of(report));
}

}  // namespace ingot::cli
