// The order of the compiler's passes. phases.cpp holds the one list, which every client runs up to some
// phase: a compile runs all of it, while the partitioner and the quantizer stop early.
#pragma once

#include <functional>
#include <map>

#include "driver/options.hpp"
#include "ir/graph/ir.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::driver {

/// A user may disable an optional pass. A required one is needed for correct code.
enum class Need : std::uint8_t { optional, required };

template <class Ir>
struct Pass {
  /// A suffix after a dot marks a reduced form of a pass, as in `simplify.algebra`.
  std::string_view name;
  std::function<void(Ir&)> run;
  Need need = Need::optional;

  /// Returns the name without its suffix. Disabling that name leaves out every form of the pass.
  std::string base_name() const { return std::string(name.substr(0, name.find('.'))); }
};
using GraphPass = Pass<graph::Function>;
using InstrPass = Pass<instr::Program>;

/// The phases over Graph IR, in the order in which they run.
enum class PhaseName : std::uint8_t {
  canonicalize,
  recognize,
  lower,
  lay_out,
  fold_scales,
  merge_products,
  select_algorithms,
  clean_up,
  fuse,
  outline,
};

/// A condition that holds for every node outside kernels once a phase has run.
struct Postcondition {
  std::string_view description;
  std::function<bool(const graph::Node&)> holds_for;
};

struct Phase {
  PhaseName name;
  std::vector<GraphPass> passes;
  /// `Options::verify` checks this, unless one of the passes is disabled.
  std::optional<Postcondition> postcondition{};
};

/// Adapts the phases to whatever consumes their result: a target, the partitioner or the quantizer.
struct PhaseSettings {
  /// Returns whether a composite has an implementation of its own, and so must not be lowered.
  std::function<bool(const graph::Node&)> keeps_whole;
  /// Quantized layers are rewritten to integer arithmetic. Otherwise they are lowered to floats.
  bool computes_on_integers = false;
  /// Contractions will round their f32 operands to a lower precision.
  bool rounds_operands = false;
  /// Each layer keeps the input that the model gave it, because the quantizer measures those inputs.
  bool keeps_layer_inputs = false;
  /// A transpose in a kernel of its own moves whole vectors, so fusing one does not always pay.
  bool transposes_in_blocks = false;
  /// The most parts that one kernel concatenates. In a wider concat, each part is copied by its own launch.
  std::size_t widest_concat = 32;
  /// The consumer's own passes, each of which runs at the end of the phase under which it is listed.
  std::map<PhaseName, std::vector<GraphPass>> extensions{};
};

/// Returns the phases from the first through `last`. A pass copies the options that it needs.
std::vector<Phase> graph_phases(const PhaseSettings& settings, const Options& options,
                                PhaseName last = PhaseName::outline);

/// Returns the passes over Instr IR, which plan memory.
std::vector<InstrPass> memory_passes(const Options& options);

}  // namespace ingot::driver
