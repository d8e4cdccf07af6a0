// Runs passes. It skips those that the options disable, checks for cancellation between them, verifies the IR
// if asked, and puts the name of the pass into any internal error.
#pragma once

#include "driver/phases.hpp"

namespace ingot::driver {

/// `Ir` is `graph::Function` or `instr::Program`.
template <class Ir>
void run_passes(std::type_identity_t<std::span<const Pass<Ir>>> passes, Ir& ir, const Options& options);

/// Runs the passes of each phase, and under `Options::verify` checks its postcondition.
void run_phases(std::span<const Phase> phases, graph::Function& function, const Options& options);

/// Returns the passes of all the phases, in order.
std::vector<GraphPass> passes_of(std::span<const Phase> phases);

/// Returns the distinct names that `name_of` gives the passes, in order.
std::vector<std::string> names_of(const auto& passes, const auto& name_of) {
  std::vector<std::string> names;
  for (const auto& pass : passes) {
    if (std::string name(name_of(pass)); !contains(names, name)) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace ingot::driver
