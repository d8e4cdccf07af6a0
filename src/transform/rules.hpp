// The tables of rewrite rules that hold on every target, for code that lists, tests or searches over them.
// Each table is defined in the file of the pass that applies it. Rules that depend on a target, such as the
// packing of weights, are made by that target's passes.
#pragma once

#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

extern const Rules algebra_rules, reshape_rules, recognition_rules, sign_rules, realization_rules,
    outer_product_rules, layout_rules, rescale_rules, backward_scale_rules, forward_scale_rules,
    splitting_rules;

inline constexpr std::array rule_tables{&algebra_rules,       &reshape_rules,     &recognition_rules,
                                        &sign_rules,          &realization_rules, &outer_product_rules,
                                        &layout_rules,        &rescale_rules,     &backward_scale_rules,
                                        &forward_scale_rules, &splitting_rules};

}  // namespace ingot::passes
