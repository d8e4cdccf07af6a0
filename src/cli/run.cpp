#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/internals.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/json.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "support/extension.hpp"

namespace ingot::cli {
namespace {

constexpr std::int64_t values_shown = 10;

/// The first few elements. Integers stay exact.
Json first_values(const Tensor& tensor) {
  const Tensor first = tensor.view({std::min(tensor.elements(), values_shown)}, {1});
  if (is_float(first.dtype())) return first.reals();
  if (first.dtype() != DType::u64) return first.integers();
  return mapped(first.integers(), [](std::int64_t bits) { return static_cast<std::uint64_t>(bits); });
}

/// `min`, `max`, `argmax` and `mean` leave NaNs out, and are absent if nothing else is there.
Json summarize(const ArchiveEntry& output) {
  const Tensor& tensor = output.tensor;
  Json summary{{"name", output.name}, {"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}};
  summary["first"] = first_values(tensor);

  const std::vector<double> values = tensor.reals();
  std::vector<double> numbers = values;
  summary["nans"] = std::erase_if(numbers, [](double value) { return std::isnan(value); });
  if (numbers.empty()) return summary;
  const auto [least, greatest] = std::ranges::minmax(numbers);
  summary["min"] = least;
  summary["max"] = greatest;
  summary["argmax"] = std::ranges::find(values, greatest) - values.begin();
  summary["mean"] =
      std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
  return summary;
}

std::string spell(const Json& number) {
  return number.is_number_float() ? fmt::format("{:.6g}", number.get<double>()) : number.dump();
}

std::string line_for(const ArchiveEntry& output) {
  const Tensor& tensor = output.tensor;
  const Json summary = summarize(output);
  std::string text = fmt::format("{}: {}{}\n  [{}{}]\n", printable(output.name), name_of(tensor.dtype()),
                                 to_string(tensor.shape()), join(mapped(summary["first"], spell)),
                                 tensor.elements() > values_shown ? ", ..." : "");
  if (tensor.elements() > 1 && summary.contains("min")) {
    text += fmt::format("  min {}, mean {}, max {} at {}\n", spell(summary["min"]), spell(summary["mean"]),
                        spell(summary["max"]), spell(summary["argmax"]));
  }
  if (summary["nans"] != 0) text += fmt::format("  {} NaN\n", spell(summary["nans"]));
  return text;
}

}  // namespace

void run(const Request& request) {
  const OutputGuard guard(request);
  const Model model = open_model(request);
  const bool writes_one_array = extension_of(request.output) == ".npy";
  if (writes_one_array && model.outputs().size() != 1) {
    fail("{} can hold one array, and the model has {}; write them to a .npz file", request.output,
         count_of(std::ssize(model.outputs()), "output"));
  }
  // The state ends with the process, so a variable may be given as an input, and its next value is an output.
  Stateful stream = model.stateful();
  const NamedArrays results = stream.run(read_inputs(request, joined(model.inputs(), model.variables())));
  const NamedArrays state = stream.state();

  std::vector<ArchiveEntry> outputs;
  for (const Port& port : model.outputs())
    outputs.push_back({port.name, Internals::unwrap(results.at(port.name))});
  for (const Port& port : model.variables())
    outputs.push_back({graph::next_of(port.name), Internals::unwrap(state.at(port.name))});
  if (writes_one_array) {
    const std::string file = encode_npy(outputs.front().tensor);
    write_file(request.output, std::as_bytes(std::span(file)));
  } else if (!request.output.empty()) {
    write_npz(request.output, outputs);
  }

  if (writes_to_standard_output(request)) return;
  if (request.json) return print_json({{"outputs", mapped(outputs, summarize)}});
  print(join(mapped(outputs, line_for), ""));
}

}  // namespace ingot::cli
