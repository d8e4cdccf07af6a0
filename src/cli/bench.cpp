// `ingot bench` times whole runs, and reports percentiles of their latency.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "cli/inputs.hpp"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Returns the seconds of each run, in ascending order.
std::vector<double> time_runs(const Request& request, const Model& model, const NamedArrays& named) {
  if (request.on_device && model.place().is_host())
    throw Error("--on-device takes only a model for a GPU; give --target cuda or opencl");
  std::vector<Array> inputs;
  for (const Port& port : model.inputs())
    inputs.push_back(named.at(port.name).to(request.on_device ? model.place() : Place{}));

  const Progress progress;
  // Each run starts from the same state. Otherwise a decoder, for one, would reach the end of its cache.
  const NamedArrays state = model.state();
  progress("warming up");
  for (std::int64_t run = 0; run < request.timing.warmup; ++run) {
    model.reset(state);
    model(inputs);
  }

  progress("timing");
  std::vector<double> times;
  for (double total = 0; request.timing.wants_another(std::ssize(times), total);) {
    model.reset(state);
    const auto start = Clock::now();
    model(inputs);
    total += times.emplace_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

void bench(const Request& request) {
  // Shapes and dims cannot change a compiled model, but they still size the inputs that are made up for it.
  Request opening = request;
  std::erase_if(opening.source_flags, [](const auto& flag) { return flag == "--shape" || flag == "--dim"; });
  const Model model = open_model(opening);
  const Options sizes = is_compiled(request.model) ? request.options : Options();
  const NamedArrays inputs = complete_inputs(model.inputs(), given_inputs(request, model.inputs()),
                                             sizes.shapes, sizes.dims, request.options.typical_dims);
  const std::vector<double> times = time_runs(request, model, inputs);

  const auto count = static_cast<double>(times.size());
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
  const auto percentile = [&](double percent) {
    return times[static_cast<std::size_t>(std::ceil(percent * count / 100)) - 1];
  };
  const std::vector<std::pair<std::string, double>> latencies{
      {"min", times.front()},  {"p50", percentile(50)}, {"p90", percentile(90)},
      {"p99", percentile(99)}, {"max", times.back()},   {"mean", mean}};

  Json report{{"inputs", describe_inputs(model.inputs(), inputs)},
              {"threads", model.threads()},
              {"on_device", request.on_device},
              {"runs", times.size()}};
  std::string text = list_conditions(report) + labelled("runs", std::to_string(times.size()));
  for (const auto& [label, seconds] : latencies) {
    report["latency_ms"][label] = seconds * 1e3;
    text += labelled(label, format_seconds(seconds));
  }
  report["runs_per_second"] = 1 / mean;
  text += labelled("throughput", fmt::format("{:.1f} runs/s", 1 / mean));
  for (const DeviceStatus& status : model.devices()) {
    Json& devices = report["devices"];
    std::string line = fmt::format("{}, busy for {} in {}", status.device.target,
                                   format_seconds(status.busy_seconds), count_of(status.runs, "run"));
    for (const auto& [name, count] : status.counters) line += fmt::format(", {} {}", count, name);
    text += labelled(fmt::format("device {}", devices.size()), line);
    devices.push_back({{"target", status.device.target},
                       {"runs", status.runs},
                       {"busy_seconds", status.busy_seconds},
                       {"counters", status.counters}});
  }
  request.json ? print_json(report) : print(text);
}

}  // namespace ingot::cli
