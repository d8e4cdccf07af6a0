// The results of `check`, `profile` and `tune` (ingot/tools/measurement.hpp). Times are in seconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ingot::inline v1 {

/// Where compiled code departs from the interpreter.
struct Difference {
  /// Says which output differs and how, or why the compiled model gave none.
  std::string symptom;
  /// The first pass after which the interpreter's result changes. Empty if all passes agree.
  std::string pass;
  /// If all passes agree, the first kernel whose result differs. Empty if that is in a branch or a loop.
  std::string kernel;
  /// The operator of the first node that the pass gets wrong, or the operators of the kernel.
  std::string operators;
  /// The names of the source model's nodes that those operators came from.
  std::vector<std::string> origins;
};

/// Where a model's time goes. The fields have the names of the JSON keys in docs/reference/profiling.md.
struct ProfileReport {
  /// A profile keeps each kernel's time in each run, so the number of runs is bounded.
  static constexpr std::int64_t most_runs = 10'000;

  /// One place in the program that launches a kernel, with the totals of its calls in one run.
  struct Kernel {
    std::string name;
    std::vector<std::string> operators;
    /// The operators that do arithmetic or, if none does, all of them.
    std::vector<std::string> main_operators;
    /// The one of those that does the most, under which the kernel's time is totalled.
    std::string leading_operator;
    /// The names of the source model's nodes that the operators came from.
    std::vector<std::string> origins;
    /// The types of the operands and of the result.
    std::vector<std::string> operands;
    std::string result;
    /// The positions in `kernels` of the kernels whose results this one reads.
    std::vector<std::size_t> producers;
    std::int64_t calls = 0;
    /// The median over the runs, and its fraction of the sum over all kernels.
    double seconds = 0;
    double share = 0;
    double flops = 0;
    double flops_per_second = 0;
    double bytes = 0;
    double weight_bytes = 0;
    double bytes_per_second = 0;
    /// The side of the roofline that limits the kernel: `compute` or `memory`.
    std::string bound;
    /// The least time that the roofline allows, as a fraction of the time taken.
    double roofline_share = 0;
    /// What keeps the kernel from the roofline if it has a generic schedule, and otherwise empty.
    std::string hindrance;
  };

  /// One launch of the kernel at the position `kernel`. `start` counts from the start of the run.
  struct Call {
    std::size_t kernel = 0;
    double start = 0;
    double seconds = 0;
    std::int64_t flops = 0;
    std::int64_t bytes = 0;
    std::int64_t live_bytes = 0;
  };

  struct Bandwidth {
    double working_set_bytes = 0;
    double bytes_per_second = 0;
  };

  /// The measured peaks of this machine. The bandwidths are in order of growing working sets.
  struct Roofline {
    double flops_per_second = 0;
    std::vector<Bandwidth> bandwidths;
  };

  std::string target;
  std::string processor;
  std::int64_t threads = 0;
  std::int64_t runs = 0;
  /// The median time of a whole run.
  double seconds = 0;
  double flops = 0;
  std::size_t weight_bytes = 0;
  double roofline_share = 0;
  Roofline roofline;
  std::vector<Kernel> kernels;
  /// The first 100,000 calls of the quickest run.
  std::vector<Call> timeline;
};

struct TuningReport {
  std::int64_t threads = 0;
  /// The number of candidates besides the ones that were chosen before, and how many of them were timed.
  std::int64_t alternatives = 0;
  std::int64_t tried = 0;
  /// The time of a run without any tuning records, and with those that the file now holds.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
  std::filesystem::path file;
  /// The records that were added to the file: the winning candidates, by subject and then by topic.
  std::map<std::string, std::map<std::string, std::string>> stored;
};

}  // namespace ingot::inline v1
