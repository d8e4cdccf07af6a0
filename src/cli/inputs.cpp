#include "cli/inputs.hpp"

namespace ingot::cli {
namespace {

/// Parses [NAME=]FILE, where either part may hold an equals sign.
InputSource parse_input(const std::string& argument, const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    if (argument.starts_with(port.name + "=")) return {argument.substr(port.name.size() + 1), port.name};
  }
  std::error_code no_such_file;
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument, no_such_file)) return {argument};
  return {argument.substr(equals + 1), argument.substr(0, equals)};  // `read_inputs` refuses the name.
}

}  // namespace

NamedArrays given_inputs(const Request& request, const std::vector<Port>& ports) {
  std::vector<InputSource> sources;
  sources.reserve(request.inputs.size());
  for (const std::string& argument : request.inputs) sources.push_back(parse_input(argument, ports));
  return read_inputs(sources, ports, request.images);
}

Json describe_inputs(const std::vector<Port>& ports, const NamedArrays& inputs) {
  return json_array(ports, [&](const Port& port) { return describe_array(port.name, inputs.at(port.name)); });
}

std::string list_conditions(const Json& report) {
  const auto line = [](const Json& input) { return labelled("input", name_array(input)); };
  return listed(report.at("inputs"), "", line) + labelled("threads", report.at("threads").dump());
}

}  // namespace ingot::cli
