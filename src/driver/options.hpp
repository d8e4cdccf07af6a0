// The options of one compile for one target: the user's, and those that only Ingot itself sets.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backend/loops/choice.hpp"
#include "driver/tuning_records.hpp"
#include "ingot/options.hpp"
#include "ir/graph/ir.hpp"
#include "support/precision.hpp"

namespace ingot::driver {

/// The ways in which the caller of the compiled code may give an output the memory of an input.
struct Aliasing {
  /// An output that extends an input, as a key-value cache does, may be appended to it in place.
  bool appends = true;
  /// The first `overwritten` outputs may share the memory of the first `overwritten` inputs, in order.
  std::size_t overwritten = 0;
};

/// The options that only Ingot itself sets. The cache's key accounts for each of them.
struct InternalOptions {
  /// The choices that `ingot tune` has recorded, which overrule the cost model.
  TuningRecords records;
  /// Makes every choice in place of the records, if it is set. The tuner uses it to try candidates.
  loops::Chooser chooser;
  Aliasing aliasing;
  /// The number of threads for which the summary reports sizes.
  std::int64_t summary_threads = 1;
  /// Whether the summary reports sizes as numbers, at the typical dims, and not as formulas.
  bool summary_has_numbers = false;
  /// While a general version is compiled, this is the optimized entry point. Whether merging products pays
  /// differs between the two, but they can share weights and layers' names only if both merge alike.
  const graph::Function* entry_point = nullptr;
};

/// By the time the driver gets these, the API has quantized and partitioned the program, so `target` names
/// one CPU or GPU, and `precision` a float format. The API has also read the `records` that `tuning` selects.
struct Options : ingot::Options, InternalOptions {
  Precision float_precision() const;
  /// Returns `chooser` if it is set, and otherwise one that follows the records for `processor`, if there are
  /// any.
  loops::Chooser chooser_for(const std::string& processor) const {
    const Decisions decisions = records.decisions_for(processor);
    return chooser || decisions.empty() ? chooser : std::bind_front(decided_candidate, decisions);
  }
  void report(std::string_view step, std::int64_t done = 0, std::int64_t total = 0) const {
    if (progress) progress(step, done, total);
  }
};

/// Returns the options for code whose outputs never share memory with its inputs: a stand-alone library, one
/// device's part of a model, or a general version, since callers know only which of the entry point's outputs
/// grow.
inline Options without_aliasing(Options options) {
  options.aliasing = {.appends = false};
  return options;
}

/// Returns the options for the general version of `entry_point`, which must outlive them.
inline Options for_general_version(Options options, const graph::Function& entry_point) {
  options.entry_point = &entry_point;
  return without_aliasing(std::move(options));
}

/// Returns a JSON object of the options that change generated code (`OptionKind::code`). The compile cache's
/// key and a trainer's checkpoint both hold it.
nlohmann::json store_code_options(const ingot::Options& options);
/// Reads such an object. An option that it lacks gets its default, and any other key is ignored.
ingot::Options load_code_options(const nlohmann::json& object);

}  // namespace ingot::driver
