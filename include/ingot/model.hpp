// Compiles a program, and runs, saves and loads the compiled model.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"
#include "ingot/data.hpp"
#include "ingot/device.hpp"
#include "ingot/options.hpp"
#include "ingot/program.hpp"
#include "ingot/quantization.hpp"

namespace ingot::inline v1 {

/// An input or an output of a model.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  /// Each dim is a number, or the text of a symbol or expression.
  std::vector<std::variant<std::int64_t, std::string>> shape;
  /// The name of a data type, or empty for a tensor. If there is a name, it is a key of
  /// `Model::data_types`, and `dtype` and `shape` are unused.
  std::string data_type{};
};

/// A constructor of a data type. Its fields have no names, and "?" stands for a dim that may be anything.
struct DataConstructor {
  std::string name;
  std::vector<Port> fields;
};
using DataTypes = std::map<std::string, std::vector<DataConstructor>>;

/// Returns text such as "float32[batch, 3]".
std::string type_of(const Port& port);

class Stateful;

/// A compiled model. Copies share it, and any number of threads may run it at once. If it has variables, the
/// copies share those too, and runs are serialized.
class Model {
 public:
  /// Loads a `.ingot` file, which holds native code: trust it as you would a shared library.
  static Model load(const std::filesystem::path& path, std::optional<std::int64_t> threads = std::nullopt);
  /// Loads a copy of the contents of such a file.
  static Model from_bytes(std::span<const std::byte> bytes,
                          std::optional<std::int64_t> threads = std::nullopt);
  /// Writes a `.ingot` file atomically. The file has the variables' initial values.
  void save(const std::filesystem::path& path) const;
  /// Returns the bytes that `save` writes, which stay valid as long as the model.
  std::span<const std::byte> bytes() const;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// Describes the state that lasts from one run to the next. A run that fails leaves the state unchanged.
  const std::vector<Port>& variables() const;
  /// Returns the data types that the inputs and outputs use, directly or within other types.
  const DataTypes& data_types() const;
  std::int64_t threads() const;
  /// Returns where the kernels run, or the host for a partitioned model. Throws if this machine cannot run
  /// the model.
  Place place() const;
  /// Returns the status of each device of a partitioned model. Throws as `place` does.
  std::vector<DeviceStatus> devices() const;

  /// Random operators draw new numbers on every run. After this call, the runs of the model and its copies
  /// draw the sequence that belongs to `seed`; without it, no two models or processes draw the same.
  void reseed(std::uint64_t seed) const;
  /// Returns the seed with which another model would continue this one's sequence, if this one was seeded.
  std::optional<std::uint64_t> next_seed() const;

  /// Runs the model. An input of another dtype is converted if both dtypes are floats, or if both are
  /// integers and its values fit. Each input must be on the host or at `place()`. If any is on a device, so
  /// are the outputs.
  NamedArrays run(const NamedArrays& arrays) const;

  /// Runs the model on arrays in the order of `inputs()` and `outputs()`.
  std::vector<Array> operator()(std::span<const Array> arrays) const;
  template <std::same_as<Array>... Arrays>
  std::vector<Array> operator()(const Arrays&... arrays) const {
    return (*this)(std::vector<Array>{arrays...});
  }

  /// Runs a model whose inputs and outputs may be of data types.
  std::vector<Data> call(const std::vector<Data>& arguments) const;

  /// Copies each variable to the host. A variable whose shape depends on the inputs is absent until the first
  /// run.
  NamedArrays state() const;
  /// Sets the variables that `state` names to copies of those values, and the others to their initial values.
  void reset(const NamedArrays& state = {}) const;

  /// Returns a stream of runs with its own variables, which start from their initial values. `carry` maps any
  /// further output to the input that it becomes in the next run: `{{"present", "past"}}`.
  Stateful stateful(const std::map<std::string, std::string>& carry = {}) const;

 private:
  friend struct Internals;
  struct State;

  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Compiles a program. If the target needs CPU features that this machine does not have, the model can be
/// saved but not run.
Model compile(const Program& program, const Options& options = {});

/// Compiles a program straight to a `.ingot` file. Unlike `compile`, this loads no code and opens no device.
void export_module(const Program& program, const std::filesystem::path& path, const Options& options = {});

/// Returns whether a file is a compiled model, by its extension or by its first bytes.
bool is_compiled(const std::filesystem::path& path);

}  // namespace ingot::inline v1
