#pragma once

#include <nlohmann/json_fwd.hpp>

#include "driver/code_generator.hpp"
#include "runtime/module/image.hpp"

namespace ingot::driver {

/// As a summary lists them.
nlohmann::ordered_json describe_ports(const runtime::Signature& signature,
                                      const std::vector<runtime::Port>& ports);

/// Puts linked code, the weights and a description of both into an image.
runtime::Image write_module(const runtime::Signature& signature, const graph::Function& function,
                            const instr::Program& program, const CodeGenerator& generator,
                            const Pipeline& pipeline, const Options& options, std::string_view code);

}  // namespace ingot::driver
