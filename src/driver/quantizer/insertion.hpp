// Rewrites a function into quantized form, as a `QuantPlan` says.
#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::quantization {

/// Carries out a plan, which invalidates the plan's nodes. `profile` may be null if no activation is
/// observed. Returns a row of the report for each layer.
std::vector<QuantizationReport::Layer> insert_quantization(graph::Function& function, const QuantPlan& plan,
                                                           const Profile* profile);

/// Returns the value that replaces the layer at `position`, given its float and its quantized result.
using ChooseResult = FunctionRef<graph::Term(std::size_t position, graph::Term exact, graph::Term quantized)>;

/// Builds each quantized layer beside its float one, and erases nothing.
void insert_alternatives(const QuantPlan& plan, const Profile& profile, ChooseResult choose_result);

}  // namespace ingot::quantization
