#include "cli/commands.hpp"
#include "cli/cost.hpp"

namespace ingot::cli {

void calibrate(const Request& request) {
  const OutputGuard guard(request);
  const CalibrationProfile profile = [&] {
    const Progress progress;
    Options options = request.options;
    options.progress = std::cref(progress);
    return ingot::calibrate(read_model(request, progress), options);
  }();
  profile.save(request.output);
  if (request.json) return print_json({{"output", request.output}, {"runs", profile.runs()}});
  print(fmt::format("wrote {}, from {}\n", printable(request.output), count_of(profile.runs(), "run")));
}

void quantize(const Request& request) {
  const OutputGuard guard(request);
  const auto [program, report] = [&] {
    const Progress progress;
    Options options = request.options;
    options.progress = std::cref(progress);
    return ingot::quantize(read_model(request, progress), options);
  }();
  if (!request.output.empty()) program.save(request.output);
  if (request.json) return print_json(to_json(report));
  print(table_of_layers(report) + summary_of(report));
}

}  // namespace ingot::cli
