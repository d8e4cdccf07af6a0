// Timing two compiles of one model against each other, on a machine whose speed drifts.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/cpu/advice.hpp"

namespace ingot::measure {

/// Labels of nodes, which are the same in every compile of a model.
using Labels = std::vector<std::string>;

struct Timing {
  double whole;
  std::vector<double> kernels;
};

/// A model that was compiled with certain answers.
struct Variant {
  /// Those that the compile asked. Their origins are labels.
  std::vector<cpu::Question> questions;
  /// The nodes of each kernel.
  std::vector<Labels> kernels;
  std::function<Timing()> run;
};

/// A trial's time as a fraction of a reference's.
struct Ratio {
  double median = 1;
  /// The true median is below this, with a confidence of about 95%.
  double bound = 1;
};

/// Runs two variants in turns, so that each timing has a neighbour that met the same conditions.
class Comparison {
 public:
  /// Takes about that many seconds, unless the fewest turns that can tell anything take more.
  Comparison(const Variant& reference, const Variant& trial, double seconds);

  static double expected_seconds(double run_seconds, double seconds);

  Ratio of_whole() const;
  /// The median time of the reference's runs.
  double reference_seconds() const;

  /// Of the kernels that hold these nodes. Answers may move work from one kernel to another, so it takes in
  /// further kernels until both variants' hold the same nodes.
  Ratio of_nodes(const Labels& nodes) const;

 private:
  const Variant& reference_;
  const Variant& trial_;
  std::vector<Timing> reference_timings_;
  std::vector<Timing> trial_timings_;
};

}  // namespace ingot::measure
