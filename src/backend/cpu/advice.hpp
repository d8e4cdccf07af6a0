// The hook by which the autotuner's measurements override the cost model.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ingot::cpu {

/// A choice between ways to compute one node, all of which are right.
struct Question {
  /// What is chosen, such as "algorithm" or "blocks". A node's later questions may depend on its earlier
  /// ones.
  std::string topic;
  /// The operator, with its types and attributes. Nodes with the same subject have the same answers.
  std::string subject;
  /// At least two, the one of least estimated cost first.
  std::vector<std::string> answers;
  /// The node's origins, which the kernel that computes it inherits.
  std::vector<std::string> origins;
};

/// Gives the number of an answer. It is asked on the compiling thread.
using Advisor = std::function<std::size_t(const Question&)>;

}  // namespace ingot::cpu
