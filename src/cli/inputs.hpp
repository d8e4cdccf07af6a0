// The inputs that a command gives a model, and their part of its report.
#pragma once

#include "cli/commands.hpp"
#include "cli/json.hpp"

namespace ingot::cli {

/// Reads the files of `-i`.
NamedArrays given_inputs(const Request& request, const std::vector<Port>& ports);

/// Returns the name, dtype and shape of each input, in order.
Json describe_inputs(const std::vector<Port>& ports, const NamedArrays& inputs);

/// Returns the lines for the `inputs` and the `threads` of a report.
std::string list_conditions(const Json& report);

/// A source model with the inputs of `-i`, and made-up inputs for the rest.
struct Workload : Source {
  explicit Workload(const Request& request)
      : Source(request),
        ports(inputs_of(program, options)),
        inputs(complete_inputs(ports, given_inputs(request, ports), {}, {}, options.typical_dims)) {}

  std::vector<Port> ports;
  NamedArrays inputs;
};

}  // namespace ingot::cli
