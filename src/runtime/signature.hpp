#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ingot/dtype.hpp"
#include "ingot/place.hpp"

namespace ingot::runtime {

/// A position in `Signature::symbols`.
struct SymbolIndex {
  std::size_t value;
  bool operator==(const SymbolIndex&) const = default;
};

/// A constant, a symbol or, for an output or a field alone, the text of an expression, which is only ever
/// shown.
using Extent = std::variant<std::int64_t, SymbolIndex, std::string>;

/// An input or an output of a model, or a field of a constructor, which has no name.
struct Port {
  std::string name;
  DType dtype;
  std::vector<Extent> dims;
  /// Empty for a tensor. Otherwise the dtype means nothing, and there are no dims.
  std::string data_type{};
  bool operator==(const Port&) const = default;
};

struct Constructor {
  std::string name;
  std::vector<Port> fields;
  bool operator==(const Constructor&) const = default;
};

/// An output that is an input with `added` more along an axis. The model can append to that input in place.
struct Growth {
  std::size_t input;
  std::size_t output;
  std::size_t axis;
  Extent added;  ///< a constant or a symbol
  bool operator==(const Growth&) const = default;
};

struct InputAxis {
  std::size_t input;
  std::size_t axis;
  bool operator==(const InputAxis&) const = default;
};

/// An input that keeps its value between calls, and the output that holds its next value. Generated code
/// treats both as it does any other port, and whoever calls that code keeps the state (variables.hpp).
struct Variable {
  std::size_t input;
  std::size_t output;
  /// The initial value. It has the rank of the input, or it is a scalar that fills the input.
  std::vector<std::int64_t> shape;
  std::string bytes;
  bool operator==(const Variable&) const = default;
};

struct Signature {
  /// Each is a dim of at least one input. Two symbols may have the same name, and still take different
  /// values.
  std::vector<std::string> symbols;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Growth> growths{};
  /// All that the ports mention, however deeply.
  std::map<std::string, std::vector<Constructor>> data_types{};
  /// Along these symbolic axes an input may have extent 1, whatever the symbol's value. See stretching.hpp.
  std::vector<InputAxis> stretchable{};
  /// They are in the order of their inputs.
  std::vector<Variable> variables{};
  bool operator==(const Signature&) const = default;
};

/// A caller's tensor: dense, row-major and aligned to its elements. `data` may be null if it has none.
struct Input {
  DType dtype;
  std::span<const std::int64_t> shape;
  const void* data;
  /// If this is not 0, the input is that of a growth and its memory has this extent along the axis, which is
  /// enough for the output. The output is then written there, and no memory is asked for.
  std::int64_t capacity = 0;
  Place place{};
};

/// A caller's memory for an output.
struct Destination {
  Destination(void* data, Place place = {}) : data(data), place(place) {}

  void* data;
  Place place;
};

// These throw ArgumentError.
void check_count(const Signature& signature, std::size_t inputs);
void check_input(const Signature& signature, const Port& port, const Input& input, Place place = {});
/// For the ways to run a model that know only tensors.
void expect_tensors(const Signature& signature);

/// Checks `inputs`, but for those of data types, against `signature` and writes the value of each of its
/// symbols to `values`. Each must be on the host or where the model runs, at `place`. Throws ArgumentError,
/// and allocates only then.
void bind_dims(const Signature& signature, std::span<const Input> inputs, std::span<std::int64_t> values,
               Place place = {});

/// The shape with which an input starts that `output` is carried to. A symbolic dim is 0 unless one of
/// `others` sets its symbol or, where the output keeps that dim, another of its name. Those without a shape
/// set nothing.
std::vector<std::int64_t> initial_shape(const Signature& signature, std::size_t input, std::size_t output,
                                        std::span<const Input> others);

/// Whether the dtypes and data types exist, no constant is negative, the inputs' dims determine exactly the
/// symbols, each growth and stretchable axis names ports and an axis that there are, and each variable fits
/// its ports.
bool is_well_formed(const Signature& signature);

/// The size of a tensor; nothing if a dim is negative or the size overflows.
std::optional<std::int64_t> size_in_bytes(DType dtype, std::span<const std::int64_t> shape);

std::string describe(DType dtype);                                    ///< float32, as in NumPy
std::string describe(const Signature& signature, const Extent& dim);  ///< batch
std::string describe(const Signature& signature, const Port& port);   ///< float32[batch, 3]
std::string describe(std::span<const std::int64_t> shape);            ///< [8, 3]
std::string describe(Place place);                                    ///< CUDA device 0

}  // namespace ingot::runtime
