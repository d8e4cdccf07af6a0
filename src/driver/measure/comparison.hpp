// Times two compiles of one model against each other, on a machine whose speed drifts. It is a paired test:
// the two run alternately, each pair gives a ratio, and the sign test bounds the median of those ratios.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/loops/choice.hpp"

namespace ingot::measure {

/// The labels of some nodes. A node has the same label in every trial of a model.
using Labels = std::vector<std::string>;

/// The seconds that one run took, and each of its kernels.
struct Timing {
  double whole;
  std::vector<double> kernels;
};

/// A model that was compiled with one set of decisions, ready to be timed.
struct Trial {
  /// The choices that the compile made. Their origins are labels.
  std::vector<loops::Choice> choices;
  /// The nodes of each kernel.
  std::vector<Labels> kernels;
  std::function<Timing()> run;
};

/// A challenger's time as a fraction of a baseline's.
struct Ratio {
  double median = 1;
  /// The true median is below this, with a confidence of about 95%.
  double upper_bound = 1;
};

class Comparison {
 public:
  /// Runs the trials for about `seconds`, or longer if the fewest pairs that can decide anything need that.
  Comparison(const Trial& baseline, const Trial& challenger, double seconds);

  /// Predicts how long the constructor takes for a model whose run takes `run_seconds`.
  static double expected_seconds(double run_seconds, double seconds);

  Ratio whole_ratio() const;
  /// Returns the median time of the baseline's runs.
  double baseline_seconds() const;

  /// Compares the kernels that hold these nodes. A decision may move work from one kernel to another, so
  /// further kernels are included until the kernels of both trials hold the same nodes.
  Ratio ratio_for(const Labels& nodes) const;

 private:
  const Trial& baseline_;
  const Trial& challenger_;
  std::vector<Timing> baseline_timings_;
  std::vector<Timing> challenger_timings_;
};

}  // namespace ingot::measure
