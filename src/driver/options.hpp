// The settings of one compile for one target, after the API has parsed and checked the user's options.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "backend/cpu/advice.hpp"
#include "driver/tuning_records.hpp"
#include "support/precision.hpp"
#include "support/shape.hpp"

namespace ingot::driver {

/// The ways in which the caller of the compiled code may give an output the memory of an input.
struct Aliasing {
  /// An output that extends an input, as a key-value cache does, may be appended to it in place.
  bool appends = true;
  /// The first `overwritten` outputs may share the memory of the first `overwritten` inputs, in order.
  std::size_t overwritten = 0;
};

struct Options {
  /// The name of a CPU or a GPU, which `resolve_target` looks up.
  std::string target = "cpu";
  Precision precision = Precision::f32;
  /// The shapes to fix, by input.
  std::map<std::string, Integers> shapes;
  /// The symbolic dims to fix, by label.
  std::map<std::string, std::int64_t> dims;
  /// The names of optional passes to leave out.
  std::set<std::string> disabled;
  /// Verifies the IR after every pass, and names the pass that broke it.
  bool verify = false;
  /// Called on the compiling thread as work goes on. `total` is 0 for a step that is not counted.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress;
  /// The choices that `ingot tune` has recorded, which overrule the cost model.
  TuningRecords records;
  /// Makes every choice in place of the records, if it is set. The tuner uses it to try candidates.
  cpu::Advisor advisor;
  Aliasing aliasing;
  /// The number of threads for which the summary reports sizes.
  std::int64_t summary_threads = 1;
  /// The values of the dims at which the summary reports sizes. Without them, it reports formulas.
  std::optional<std::map<std::string, std::int64_t>> summary_dims;

  void report(std::string_view step, std::int64_t done = 0, std::int64_t total = 0) const {
    if (progress) progress(step, done, total);
  }
};

}  // namespace ingot::driver
