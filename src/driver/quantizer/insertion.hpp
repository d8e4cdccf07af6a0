#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::quantization {

/// Carries out a plan for the function, after which the plan's nodes are gone. `profile` may be null if
/// nothing is observed. Returns a row of the report for each layer.
std::vector<QuantizationReport::Layer> insert_quantization(graph::Function& function, const Plan& plan,
                                                           const Profile* profile);

/// Gives what the readers of the layer at a position read, from its float result and its quantized one.
using Outcome = FunctionRef<graph::Term(std::size_t position, graph::Term exact, graph::Term quantized)>;

/// Builds each quantized layer beside its float one, and erases nothing.
void insert_alternatives(const Plan& plan, const Profile& profile, Outcome outcome);

}  // namespace ingot::quantization
