// A compiled model's signature: the names, dtypes and symbolic shapes of its inputs and outputs. Also
// declares the functions that check a call's arguments against a signature and bind its symbols.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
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

/// A dim: a constant, a symbol, or the text of an expression. Only outputs and fields may have the text,
/// which is for display and is never evaluated.
using Extent = std::variant<std::int64_t, SymbolIndex, std::string>;

/// An input or an output of a model, or a field of a constructor, which has no name.
struct Port {
  std::string name;
  DType dtype;
  std::vector<Extent> dims;
  /// The name of an algebraic data type, or empty for a tensor. If it is set, `dtype` is unused and there are
  /// no dims.
  std::string data_type{};
  bool operator==(const Port&) const = default;
};

struct Constructor {
  std::string name;
  std::vector<Port> fields;
  bool operator==(const Constructor&) const = default;
};

/// An output that equals an input with `added` more entries appended along an axis, as a KV cache does. The
/// model can append to that input in place.
struct Growth {
  std::size_t input;
  std::size_t output;
  std::size_t axis;
  Extent added;  ///< a constant or a symbol
  bool operator==(const Growth&) const = default;
};

/// An input that keeps its value between calls, and the output that holds its next value. Generated code
/// treats them like any other input and output, and its caller keeps the state (variables.hpp).
struct Variable {
  std::size_t input;
  std::size_t output;
  /// The initial value. It has the rank of the input, or it is a scalar that fills the input.
  std::vector<std::int64_t> shape;
  std::string bytes;
  bool operator==(const Variable&) const = default;
};

struct Signature {
  /// The names of the symbols. Each symbol is a dim of at least one input. Two symbols may have the same
  /// name, and still take different values.
  std::vector<std::string> symbols;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Growth> growths{};
  /// The constructors of every data type that the inputs and outputs refer to, directly or through fields.
  std::map<std::string, std::vector<Constructor>> data_types{};
  /// The variables, in the order of their inputs.
  std::vector<Variable> variables{};
  /// The positions of the outputs whose rank varies between runs. Generated code pads each with leading axes
  /// of extent 1, and its last outputs are their true ranks, in this order, as int64 scalars.
  std::vector<std::size_t> ranked_outputs{};
  /// Whether other code serves the calls that give one symbol different values (dispatcher.hpp). This is not
  /// stored, and is never set in the signature of generated code.
  bool has_general_version = false;
  bool operator==(const Signature&) const = default;
};

/// Visits the inputs, the outputs, and then the fields of every constructor.
void each_port(auto& signature, const auto& visit) {
  for (auto& port : signature.inputs) visit(port);
  for (auto& port : signature.outputs) visit(port);
  for (auto& [name, constructors] : signature.data_types) {
    for (auto& constructor : constructors) std::ranges::for_each(constructor.fields, visit);
  }
}

/// A caller's tensor: dense, row-major and aligned to its elements. `data` may be null if it has no elements.
struct Input {
  DType dtype;
  std::span<const std::int64_t> shape;
  const void* data;
  /// The extent that the memory has along the axis of a `Growth`, or 0. If it is set, it must be enough for
  /// the growth's output, which is then written in place and not allocated.
  std::int64_t capacity = 0;
  Place place{};
};

/// A caller's memory for an output.
struct Destination {
  Destination(void* data, Place place = {}) : data(data), place(place) {}

  void* data;
  Place place;
};

// The next three checks throw ArgumentError.
void check_count(const Signature& signature, std::size_t inputs);
void check_input(const Signature& signature, const Port& port, const Input& input, Place place = {});
/// Refuses a signature with data types, for callers that can pass only tensors.
void expect_tensors(const Signature& signature);

/// Checks the tensors among `inputs` against `signature`, and writes the value of each symbol to `values`.
/// Each tensor must be on the host or at `place`, where the model runs. Returns false if the call needs the
/// general version. Throws ArgumentError, and allocates only in that case. `advice` ends the error for a
/// symbol that is given different values.
bool bind_dims(const Signature& signature, std::span<const Input> inputs, std::span<std::int64_t> values,
               Place place = {}, std::string_view advice = {});

/// Calls `bind_dims` for its checks and its result alone.
bool dims_agree(const Signature& signature, std::span<const Input> inputs, Place place = {});

/// Returns the initial shape of an input whose next value is `output`. A symbolic dim takes its value from an
/// input in `others` that has the same symbol. Failing that, if the output keeps the dim, a symbol of the
/// same name will do. Otherwise the dim is 0. Inputs in `others` that have no shape are ignored.
std::vector<std::int64_t> initial_shape(const Signature& signature, std::size_t input, std::size_t output,
                                        std::span<const Input> others);

/// Returns the signature that callers see. It lacks the outputs that hold ranks, and the dims of an output
/// whose rank varies are all "?".
Signature without_ranks(Signature signature);

/// Returns the shape of an output whose padded shape is `padded`. Throws Error unless the leading axes
/// beyond `rank` all have extent 1.
std::span<const std::int64_t> shape_at_rank(std::span<const std::int64_t> padded, std::int64_t rank);

/// Returns whether the dtypes and data types exist, no constant is negative, the inputs' dims determine
/// exactly the symbols, the indices in each growth and ranked output are in range, and each variable
/// matches its input and output.
bool is_well_formed(const Signature& signature);

/// Returns the size of a tensor, or nothing if a dim is negative or the size overflows.
std::optional<std::int64_t> size_in_bytes(DType dtype, std::span<const std::int64_t> shape);
/// Returns the elements of a tensor that has been checked.
std::span<const std::byte> bytes_of(const Input& input);

std::string describe(DType dtype);                                    ///< float32, as in NumPy
std::string describe(const Signature& signature, const Extent& dim);  ///< batch
std::string describe(const Signature& signature, const Port& port);   ///< float32[batch, 3]
std::string describe(std::span<const std::int64_t> shape);            ///< [8, 3]
std::string describe(Place place);                                    ///< CUDA device 0

}  // namespace ingot::runtime
