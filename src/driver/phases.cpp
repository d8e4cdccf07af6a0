#include "driver/phases.hpp"

#include "ir/instr/passes.hpp"
#include "ir/ops/families.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/layout/appending.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::driver {
namespace {

using graph::Function;
using graph::Node;

const Postcondition no_dead_code{"no node is dead", std::not_fn(passes::is_dead)};

const Postcondition transposes_are_merged{"no transpose reads another", [](const Node& node) {
                                            if (node.as<ops::Transpose>() == nullptr) return true;
                                            const Node* source = node.operand(0)->producer();
                                            return source == nullptr ||
                                                   source->as<ops::Transpose>() == nullptr;
                                          }};

const Postcondition all_work_is_in_kernels{
    "only movement is left outside kernels",
    [](const Node& node) { return !passes::is_computed(node) || node.as<ops::Movement>() != nullptr; }};

/// Returns the pass, or one that `graph_phases` drops.
GraphPass only_if(bool condition, GraphPass pass) { return condition ? std::move(pass) : GraphPass(); }

std::vector<Phase> common_phases(const PhaseSettings& settings, const Options& options) {
  const GraphPass fold_constants{"fold-constants", passes::fold_constants};
  const GraphPass simplify{"simplify", passes::simplify};
  const GraphPass common_code{"common-code", passes::eliminate_common_code};
  const auto keeps_whole = settings.keeps_whole;

  return {
      // Appending comes first, while an output is still the concat that the model wrote. Partial evaluation
      // then removes calls and references, which would hide the tensor code from every later pass. Transposes
      // are left in place, for the layout phase to cancel.
      {PhaseName::canonicalize,
       {{"append-in-place",
         [appends = options.aliasing.appends](Function& function) {
           if (appends) passes::append_in_place(function);
         }},
        {"evaluate", passes::evaluate_partially},
        {"dead-code", passes::eliminate_dead_code},
        fold_constants,
        {"simplify.algebra", passes::simplify_algebra},
        common_code},
       no_dead_code},

      // Patterns match canonical code, in which a repeated subexpression is one value. They must match before
      // lowering, and before realization turns the floats that they look for into integers.
      {PhaseName::recognize,
       {only_if(!settings.keeps_layer_inputs, {"hoist-sequences", passes::hoist_sequences}),
        {"recognize", passes::recognize_composites},
        only_if(settings.computes_on_integers, {"realize", passes::realize})}},

      // Lowering early keeps the later passes and the back ends small. An outer product is made a
      // multiplication before anything can round its operands.
      {PhaseName::lower,
       {{"lower", [=](Function& function) { passes::lower_composites(function, keeps_whole); },
         Need::required},
        fold_constants,
        only_if(settings.rounds_operands,
                {"outer-products", passes::multiply_outer_products, Need::required})},
       Postcondition{
           "every composite is lowered or kept whole",
           [=](const Node& node) { return node.as<ops::Composite>() == nullptr || keeps_whole(node); }}},

      // Transposes sink through elementwise operators, so composites must be lowered to those by now. Once
      // the transposes have cancelled, each layer is next to the scales that follow it.
      {PhaseName::lay_out,
       {{"layout", passes::sink_transposes},
        simplify,
        only_if(settings.computes_on_integers, {"merge-rescales", passes::merge_rescales})},
       transposes_are_merged},

      // The partitioner stops after this phase. An earlier cut would send transposes and floats between
      // devices, and the later phases make choices that suit one target.
      {PhaseName::fold_scales,
       {{"fold-scales", settings.keeps_layer_inputs ? passes::fold_scales_backward : passes::fold_scales},
        common_code}},

      // Products merge only if they read the same value, which folding and CSE have just exposed. The
      // quantizer stops after this phase, since the weights of each layer are now final.
      {PhaseName::merge_products,
       {{"merge-products", std::bind_front(passes::merge_products, options.entry_point)}}},

      // A target's extensions pick algorithms and pack weights here. Packed weights are opaque to the phases
      // above. Pools keep their channels until now, since an accelerator needs them.
      {PhaseName::select_algorithms,
       {{"layout.pools", passes::pool_planes}, {"split-reductions", passes::split_reductions}}},

      // Packing is written as pads, reshapes and transposes, which fold into the weights here.
      {PhaseName::clean_up, {fold_constants, simplify, common_code}, no_dead_code},

      // Rewrites cannot see into a kernel, so fusion follows them all. A concat that is assembled in place
      // must be marked first, or fusion would take it into a kernel.
      {PhaseName::fuse,
       {{"concat-in-place", passes::assemble_concats},
        {"concat-in-place.wide", std::bind_front(passes::assemble_wide_concats, settings.widest_concat)},
        {"fuse", std::bind_front(passes::fuse, settings.transposes_in_blocks)}}},

      // Whatever fusion left alone gets a kernel of its own. Only then is it known which parts of a concat
      // need a copy, and which slices can be views.
      {PhaseName::outline,
       {{"outline", passes::outline_rest, Need::required},
        {"copy-parts", passes::copy_stray_parts, Need::required},
        {"slice-in-place", passes::slice_in_place}},
       all_work_is_in_kernels},
  };
}

}  // namespace

std::vector<Phase> graph_phases(const PhaseSettings& settings, const Options& options, PhaseName last) {
  std::vector<Phase> phases = common_phases(settings, options);
  std::erase_if(phases, [&](const Phase& phase) { return phase.name > last; });
  for (Phase& phase : phases) {
    std::erase_if(phase.passes, [](const GraphPass& pass) { return !pass.run; });
    if (const auto own = settings.extensions.find(phase.name); own != settings.extensions.end())
      phase.passes = joined(std::move(phase.passes), own->second);
  }
  return phases;
}

// Hoisting moves buffers to the arena, so it comes first.
// The order of instructions fixes the lifetimes on which the other passes rely. Overwriting moves the kernels
// that write an input's memory to the end, so it precedes the decisions that share and place buffers.
std::vector<InstrPass> memory_passes(const Options& options) {
  const std::size_t overwritten = options.aliasing.overwritten;
  return {
      {"hoist-dims", instr::hoist_dims, Need::required},
      {"order", instr::order_for_least_memory},
      {"elide-copies", instr::elide_copies},
      {"overwrite", [=](instr::Program& program) { instr::allow_overwriting(program, overwritten); },
       Need::required},
      {"in-place", instr::compute_in_place},
      {"place", instr::place_buffers, Need::required},
      {"release", instr::release_after_last_use, Need::required},
  };
}

}  // namespace ingot::driver
