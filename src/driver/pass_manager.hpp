// Runs passes. It skips those that the options disable, checks for cancellation between them, verifies the IR
// if asked, and puts the name of the pass into any internal error.
#pragma once

#include "driver/phases.hpp"

namespace ingot::driver {

void run_passes(std::span<const GraphPass> passes, graph::Function& function, const Options& options);
void run_passes(std::span<const InstrPass> passes, instr::Program& program, const Options& options);

/// Runs the passes of each phase, and under `Options::verify` checks its postcondition.
void run_phases(std::span<const Phase> phases, graph::Function& function, const Options& options);

/// Returns the passes of all the phases, in order.
std::vector<GraphPass> passes_of(std::span<const Phase> phases);

/// Returns the distinct names of the passes, in order.
template <class Ir>
std::vector<std::string> names_of(const std::vector<Pass<Ir>>& passes) {
  std::vector<std::string> names;
  for (const Pass<Ir>& pass : passes) {
    if (!contains(names, pass.name)) names.emplace_back(pass.name);
  }
  return names;
}

}  // namespace ingot::driver
