// Checks, profiles and tunes a program by running it, as the commands of those names do. Each function
// compiles for one target, without the compile cache, and takes an array for each of `inputs_of(program)`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "ingot/model.hpp"
#include "ingot/tools/reports.hpp"

namespace ingot::inline v1 {

/// Compares compiled code with the interpreter. If they differ, it finds the pass or the kernel at fault.
/// Floats may differ by `tolerance` times the largest magnitude in their output;
/// docs/reference/command-line.md has the defaults.
std::optional<Difference> check(const Program& program, const NamedArrays& inputs,
                                const Options& options = {}, std::optional<double> tolerance = std::nullopt);

struct TimingOptions {
  static constexpr std::int64_t fewest_runs = 5;

  /// The number of untimed runs that come first.
  std::int64_t warmup = 3;
  /// The number of timed runs. Without it, there are at least `fewest_runs`, and they go on for `seconds`.
  std::optional<std::int64_t> runs{};
  double seconds = 2;

  /// Returns whether to time another run, after `done` runs that took `elapsed` seconds.
  bool wants_another(std::int64_t done, double elapsed) const {
    return runs ? done < *runs : done < fewest_runs || elapsed < seconds;
  }
};

/// Times each kernel, and compares it with this machine's roofline. The target must be a CPU that runs here.
ProfileReport profile(const Program& program, const NamedArrays& inputs, const Options& options = {},
                      const TimingOptions& timing = {});

struct TuningOptions {
  /// The time budget.
  double seconds = 60;
  /// Polled between rounds. If it returns true, the search ends early and what it has found is kept.
  std::function<bool()> should_finish{};
  /// Receives a line about each round.
  std::function<void(const std::string& line)> log{};
};

/// Autotunes a program: times the alternatives to the cost model's choices, and adds those that win to the
/// file of records that `options.tuning` selects. The target must be a CPU that runs here.
TuningReport tune(const Program& program, const NamedArrays& inputs, const Options& options = {},
                  const TuningOptions& tuning = {});

}  // namespace ingot::inline v1
