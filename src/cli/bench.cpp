#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "api/internals.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/json.hpp"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t fewest_runs = 5;

/// The seconds of each run, in ascending order.
std::vector<double> time_runs(const Request& request, const Model& model, const std::vector<Array>& inputs) {
  const Progress progress;
  // Each run starts from the same state, since one that goes on may reach the end of a cache.
  const NamedArrays state = model.state();
  progress("warming up");
  for (std::int64_t run = 0; run < request.warmup; ++run) {
    model.reset(state);
    model(inputs);
  }

  progress("timing");
  std::vector<double> times;
  const std::int64_t runs = request.runs.value_or(fewest_runs);
  const double seconds = request.runs ? 0 : request.seconds;
  for (double total = 0; std::ssize(times) < runs || total < seconds;) {
    model.reset(state);
    const auto start = Clock::now();
    model(inputs);
    total += times.emplace_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

std::vector<Array> put_on_device(const Model& model, const std::vector<Array>& inputs) {
  if (model.place().is_host()) fail("--on-device takes only a model for a GPU; give --target cuda or opencl");
  return mapped(api::converted(model.inputs(), inputs),
                [&](const Array& input) { return input.to(model.place()); });
}

}  // namespace

void bench(const Request& request) {
  // Shapes and dims cannot change a compiled model, but they still choose the inputs that are made up for it.
  Request opening = request;
  Options sizes;
  if (api::is_compiled(request.model)) {
    std::swap(opening.options.shapes, sizes.shapes);
    std::swap(opening.options.dims, sizes.dims);
  }
  const Model model = open_model(opening);
  std::vector<Array> inputs = make_up_inputs(model.inputs(), read_inputs(request, model.inputs()), sizes);
  if (request.on_device) inputs = put_on_device(model, inputs);
  const std::vector<double> times = time_runs(request, model, inputs);

  const auto count = static_cast<double>(times.size());
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
  const auto percentile = [&](double percent) {
    return times[static_cast<std::size_t>(std::ceil(percent * count / 100)) - 1];
  };
  const std::vector<std::pair<std::string, double>> latencies{
      {"min", times.front()},  {"p50", percentile(50)}, {"p90", percentile(90)},
      {"p99", percentile(99)}, {"max", times.back()},   {"mean", mean}};

  Json report{{"inputs", Json::array()},
              {"threads", model.threads()},
              {"on_device", request.on_device},
              {"runs", times.size()}};
  std::string text;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = model.inputs()[i].name;
    const std::string dtype = name_of(inputs[i].dtype());
    report["inputs"].push_back({{"name", name}, {"dtype", dtype}, {"shape", inputs[i].shape()}});
    text += fmt::format("input       {}: {}{}\n", printable(name), dtype, to_string(inputs[i].shape()));
  }
  text += fmt::format("threads     {}\nruns        {}\n", model.threads(), times.size());
  for (const auto& [label, seconds] : latencies) {
    report["latency_ms"][label] = seconds * 1e3;
    text += fmt::format("{:<12}{}\n", label, format_seconds(seconds));
  }
  report["runs_per_second"] = 1 / mean;
  text += fmt::format("throughput  {:.1f} runs/s\n", 1 / mean);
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
