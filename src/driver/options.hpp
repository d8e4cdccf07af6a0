#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "driver/tuning_records.hpp"
#include "support/shape.hpp"

namespace ingot::driver {

struct Options {
  /// `cpu`, `interpreter`, a GPU, or an x86-64 level with an optional `:CPU-NAME`.
  std::string target = "cpu";
  /// Fixes the dims of these inputs, and these symbols.
  std::map<std::string, Integers> shapes;
  std::map<std::string, std::int64_t> dims;
  /// The names of optional passes to leave out.
  std::set<std::string> disabled;
  /// Verifies the IR after every pass, and names the pass that broke it.
  bool verify = false;
  /// Called on the compiling thread as work goes on. `total` is 0 for a step that is not counted.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress;
  /// They overrule the cost model.
  TuningRecords records;
  std::string precision = "f32";
  /// So many of the first outputs may be given the memory of as many inputs, in order.
  std::size_t overwritten = 0;
  /// The summary gives sizes for so many threads. Given values for the dims, it has numbers and no formulas.
  std::int64_t summary_threads = 1;
  std::optional<std::map<std::string, std::int64_t>> summary_dims;
};

}  // namespace ingot::driver
