// The options of a compile. ingot/option_table.hpp has a row for each field.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/calibration.hpp"
#include "ingot/device.hpp"
#include "ingot/scheme.hpp"

namespace ingot::inline v1 {

/// New fields go at the end, so set them by name: `{.target = "x86-64-v3", .threads = 2}`.
struct Options {
  /// `cpu` for this machine; `interpreter`; another CPU, such as `x86-64-v3` or `aarch64:neoverse-n1`;
  /// `cuda`, `cuda:sm_NN` or `opencl`.
  std::string target = "cpu";
  /// Fixes the shapes of these inputs.
  Shapes shapes{};
  /// Fixes these symbolic dims.
  std::map<std::string, std::int64_t> dims{};
  /// The most threads that a run uses; by default, all that this process may use.
  std::optional<std::int64_t> threads{};
  /// The names of optional passes to leave out.
  std::set<std::string> disable{};
  /// Verifies the IR after every pass. The environment variable INGOT_VERIFY=1 also turns this on.
  bool verify = false;
  /// Called on the compiling thread to report progress. `total` is 0 for a step that is not counted.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress{};
  /// Looks for the model in the compile cache, and stores it there. INGOT_CACHE=0 also turns this off.
  bool cache = true;
  /// Whether to use the tuning records in the default file, or else the file of records to use.
  std::variant<bool, std::filesystem::path> tuning = true;
  /// `bf16`, or on a GPU `f16` or `tf32`, lets matrix products and convolutions round their f32 operands to
  /// that format. On a CPU, `int8`, `w8` and `w4` quantize the model. `w8a8` and `w4a8` are the last two
  /// with activations rounded to int8 by block.
  std::string precision = "f32";
  /// The data from which quantization takes the ranges of activations. Without data, `int8` is dynamic: it
  /// finds the ranges in each run.
  Calibration calibration{};
  /// A custom quantization scheme, in place of the one that a precision names.
  std::optional<Scheme> scheme{};
  /// The operators and nodes that get another precision or scheme than the rest.
  QuantizationRules rules{};
  /// The largest relative error that quantization may cause in any output, on the calibration data. The most
  /// sensitive layers stay float to meet it, and so do those that quantization would slow down.
  std::optional<double> budget{};
  /// Partitions the model over these devices, in place of a target.
  std::vector<Device> devices{};
  /// Maps the name of a source node or an operator to the position in `devices` where it must run.
  std::map<std::string, std::int64_t> pins{};
  /// The values of symbolic dims for which the compiler plans. The model still accepts any value.
  std::map<std::string, std::int64_t> typical_dims{};
  /// Makes random operators repeatable, as `Model::reseed` does. The compiled code does not depend on it.
  std::optional<std::uint64_t> seed{};
};

}  // namespace ingot::inline v1
