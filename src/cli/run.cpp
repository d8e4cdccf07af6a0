// `ingot run` runs a model once, and prints statistics of each output.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/inputs.hpp"

namespace ingot::cli {
namespace {

using NamedOutput = std::pair<std::string, Array>;

constexpr std::size_t values_shown = 10;

/// Returns the first few elements. Integers stay exact.
Json first_values(const Array& array) {
  const auto count = static_cast<std::int64_t>(std::min(array.size(), values_shown));
  const Array first = Array::view(array.dtype(), {count}, array.bytes().data());
  if (first.has_floats()) return first.reals();
  if (first.dtype() == DType::u64) return first.values<std::uint64_t>();
  return first.integers();
}

/// `min`, `max`, `argmax` and `mean` leave NaNs out, and are absent if there is no other value.
Json statistics_of(const NamedOutput& output) {
  const auto& [name, array] = output;
  Json statistics = describe_array(name, array);
  statistics["first"] = first_values(array);

  const std::vector<double> values = array.reals();
  std::vector<double> numbers = values;
  statistics["nans"] = std::erase_if(numbers, [](double value) { return std::isnan(value); });
  if (numbers.empty()) return statistics;
  const auto [least, greatest] = std::ranges::minmax(numbers);
  statistics["min"] = least;
  statistics["max"] = greatest;
  statistics["argmax"] = std::ranges::find(values, greatest) - values.begin();
  statistics["mean"] =
      std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
  return statistics;
}

std::string format_number(const Json& number) {
  return number.is_number_float() ? fmt::format("{:.6g}", number.get<double>()) : number.dump();
}

std::string lines_for(const NamedOutput& output) {
  const Json statistics = statistics_of(output);
  const auto show = [&](const char* key) { return format_number(statistics.at(key)); };
  const std::size_t size = output.second.size();
  std::string text =
      fmt::format("{}\n  [{}{}]\n", printable(name_array(statistics)),
                  listed(statistics.at("first"), ", ", format_number), size > values_shown ? ", ..." : "");
  if (size > 1 && statistics.contains("min"))
    text += fmt::format("  min {}, mean {}, max {} at {}\n", show("min"), show("mean"), show("max"),
                        show("argmax"));
  if (statistics.at("nans") != 0) text += fmt::format("  {} NaN\n", show("nans"));
  return text;
}

}  // namespace

void run(const Request& request) {
  const OutputGuard guard(request.model, request.output);
  const Model model = open_model(request);
  // A .npy file gets the model's one output, without the variables. Asking now refuses it before the run.
  const bool writes_one_array = takes_one_array(request.output, model.outputs().size());
  // The state ends with the process, so a variable may be given as an input, and its next value is an output.
  Stateful stream = model.stateful();
  std::vector<Port> ports = model.inputs();
  ports.insert(ports.end(), model.variables().begin(), model.variables().end());
  const NamedArrays results = stream.run(given_inputs(request, ports));
  const NamedArrays state = stream.state();

  std::vector<NamedOutput> outputs;
  for (const Port& port : model.outputs()) outputs.emplace_back(port.name, results.at(port.name));
  for (const Port& port : model.variables()) outputs.emplace_back(port.name + ".next", state.at(port.name));
  if (!request.output.empty())
    write_arrays(request.output, std::span(outputs).first(writes_one_array ? 1 : outputs.size()));

  if (writes_to_standard_output(request)) return;
  request.json ? print_json({{"outputs", json_array(outputs, statistics_of)}})
               : print(listed(outputs, "", lines_for));
}

}  // namespace ingot::cli
