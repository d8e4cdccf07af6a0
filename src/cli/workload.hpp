#pragma once

#include "cli/commands.hpp"
#include "cli/json.hpp"

namespace ingot::cli {

/// A source model with inputs for it: what the commands that compile in ways of their own start
/// from.
struct Workload {
  explicit Workload(const Request& request);
  /// The name, dtype and shape of each.
  Json describe_inputs() const;

  Source source;
  const graph::Program& program;
  driver::Options options;
  driver::Pipeline pipeline;
  std::int64_t threads;
  std::vector<Port> ports;
  /// Those of `-i`, and seeded ones for the rest. They fit the ports.
  std::vector<Array> inputs;
};

/// Lines for the `inputs` and `threads` of a report.
std::string setting_of(const Json& report);

}  // namespace ingot::cli
