#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"
#include "ingot/data.hpp"
#include "ingot/device.hpp"
#include "ingot/program.hpp"
#include "ingot/quantization.hpp"

namespace ingot::inline v1 {

/// How to compile. New fields go at the end, so set them by name: `{.target = "x86-64-v3", .threads = 2}`.
struct Options {
  /// `cpu` for this machine; `interpreter`; `x86-64-v2`, `-v3` or `-v4` with an optional `:CPU-NAME`; `cuda`,
  /// `cuda:sm_NN` or `opencl`.
  std::string target = "cpu";
  /// Fixes the dims of these inputs.
  Shapes shapes{};
  /// Fixes these symbolic dims.
  std::map<std::string, std::int64_t> dims{};
  /// The most threads that a run uses; by default, all that this process may use.
  std::optional<std::int64_t> threads{};
  /// The names of optional passes to leave out.
  std::set<std::string> disable{};
  /// Verifies the IR after every pass. The environment variable INGOT_VERIFY=1 also turns this on.
  bool verify = false;
  /// Called on the compiling thread as work goes on. `total` is 0 for a step that is not counted.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress{};
  /// Looks for the model in the compile cache, and stores it there. INGOT_CACHE=0 also turns this off.
  bool cache = true;
  /// Whether to use what `ingot tune` has recorded in its default file, or another file of records to use.
  std::variant<bool, std::filesystem::path> tuning = true;
  /// On a GPU, `f16`, `bf16` or `tf32` lets matrix products and convolutions round their f32 operands to
  /// that. On a CPU, `bf16` does, and `int8`, `w8` and `w4` quantize.
  std::string precision = "f32";
  /// The data from which quantization takes its ranges. Without any, `int8` finds them in each run.
  Calibration calibration{};
  /// Quantizes by this, in place of a precision's own.
  std::optional<Scheme> scheme{};
  /// Exceptions to the precision or scheme.
  QuantizationRules rules{};
  /// The most relative error that quantization may cause in any output, on the calibration data. The most
  /// sensitive layers stay float to meet it, and so do those that integers would slow.
  std::optional<double> budget{};
  /// Spreads the model over these, in place of a target.
  std::vector<Device> devices{};
  /// For a source node or an operator, by name, the position in `devices` where it must run.
  std::map<std::string, std::int64_t> pins{};
  /// The values of symbolic dims for which the cut is chosen and memory is planned. By default a dim that
  /// leads an input is 1, and any other 64.
  std::map<std::string, std::int64_t> typical_dims{};
  /// Makes random operators repeatable, as `Model::reseed` does. It has no effect on the compiled code.
  std::optional<std::uint64_t> seed{};
};

/// An input or an output of a model.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  /// Each dim is a number, or the text of a symbol or expression.
  std::vector<std::variant<std::int64_t, std::string>> shape;
  /// Empty for a tensor. Otherwise it is a key of `Model::data_types`, and the dtype and shape mean nothing.
  std::string data_type{};
};

/// Its fields have no names, and a dim of theirs that may be anything is "?".
struct DataConstructor {
  std::string name;
  std::vector<Port> fields;
};
using DataTypes = std::map<std::string, std::vector<DataConstructor>>;

/// Such as "float32[batch, 3]".
std::string type_of(const Port& port);

using NamedArrays = std::map<std::string, Array>;

class Stateful;

/// A compiled model. Copies share it, and any number of threads may run it at once. If it has variables, the
/// copies share those too, and runs take turns.
class Model {
 public:
  /// Loads a `.ingot` file, which holds native code: trust it as you would a shared library.
  static Model load(const std::filesystem::path& path, std::optional<std::int64_t> threads = std::nullopt);
  /// The same for the contents of such a file, which are copied.
  static Model from_bytes(std::span<const std::byte> bytes,
                          std::optional<std::int64_t> threads = std::nullopt);
  /// After a failure, a file that was at `path` is as it was. The file has the variables' initial values.
  void save(const std::filesystem::path& path) const;
  /// What `save` writes. They last as long as the model.
  std::span<const std::byte> bytes() const;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// State that lasts from one run to the next. A run that fails leaves it as it was.
  const std::vector<Port>& variables() const;
  /// Those that its inputs and outputs mention, however deeply.
  const DataTypes& data_types() const;
  std::int64_t threads() const;
  /// Where its kernels run; the host, if it is spread over devices. Throws if this machine cannot run them.
  Place place() const;
  /// Those that it is spread over, if any. Throws likewise.
  std::vector<DeviceStatus> devices() const;

  /// Random operators draw other numbers on every run. After this call, the runs of the model and its copies
  /// draw the sequence that belongs to `seed`; without it, no two models or processes draw the same.
  void reseed(std::uint64_t seed) const;
  /// The seed with which another model would continue this one's sequence, if that has a seed.
  std::optional<std::uint64_t> next_seed() const;

  /// An input of another dtype is converted if both are floats, or if both are integers and its values fit.
  /// Each is on the host or at `place()`. If any is on a device, so are the outputs.
  NamedArrays run(const NamedArrays& arrays) const;

  /// The same, in the order of `inputs()` and `outputs()`.
  std::vector<Array> operator()(std::span<const Array> arrays) const;
  template <std::same_as<Array>... Arrays>
  std::vector<Array> operator()(const Arrays&... arrays) const {
    return (*this)(std::vector<Array>{arrays...});
  }

  /// The same, where inputs and outputs may be of data types.
  std::vector<Data> call(const std::vector<Data>& arguments) const;

  /// A copy on the host of each variable. One whose shape follows the inputs' is absent until the first run.
  NamedArrays state() const;
  /// Gives the variables that `state` names copies of those values, and the others their initial values.
  void reset(const NamedArrays& state = {}) const;

  /// A stream of runs with variables of its own, which start from their initial values. `carry` gives, for
  /// each other output to keep, the input that it becomes: `{{"present", "past"}}`.
  Stateful stateful(const std::map<std::string, std::string>& carry = {}) const;

 private:
  friend struct Internals;
  struct State;

  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A model for a CPU that has features which this one lacks can be saved, but not run.
Model compile(const Program& program, const Options& options = {});

}  // namespace ingot::inline v1
