// The summary of a module: a JSON object that `ingot show` prints, and that the runtime never parses.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "driver/lowered.hpp"

namespace ingot::driver {

/// Lists the name, dtype and shape of each input or output. A dim is a number or the text of an expression.
nlohmann::ordered_json describe_ports(const runtime::Signature& signature,
                                      const std::vector<runtime::Port>& ports);

/// The summary has `target`; `inputs`, `outputs` and `variables`; `kernels` (name, operators, origins and
/// result), in program order; `weight_bytes`; and `workspace_bytes`, `peak_bytes` and `peak_tensor_bytes`,
/// each a number or a formula.
std::string write_summary(const Lowered& lowered, const Target& target, const Options& options);

}  // namespace ingot::driver
