#pragma once

#include "driver/code_generator.hpp"
#include "runtime/image.hpp"

namespace ingot::driver {

/// Puts linked code, the weights and a description of both into an image.
runtime::Image write_module(const runtime::Signature& signature, const graph::Function& function,
                            const instr::Program& program, const CodeGenerator& generator,
                            const Pipeline& pipeline, std::string_view code);

}  // namespace ingot::driver
