// The C interface of a stand-alone library. The header and the exported functions are both generated from it.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/instr/ir.hpp"
#include "runtime/signature.hpp"

namespace ingot::standalone {

struct Settings {
  /// The prefix of every name in the header.
  std::string name;
  bool is_shared = false;
  bool embeds_weights = true;
};

/// The status codes of the exported functions. Their values equal those of `ingot_status`.
enum Status : std::uint8_t { ok = 0, bad_argument = 1, out_of_memory = 3, failed_check = 4, stopped = 9 };

/// An input or output of the model.
struct Port {
  std::string name;
  std::string identifier;
  TensorType type;
  /// Whether the shape depends on data. Such an output is allocated in the workspace.
  bool depends_on_data = false;
  /// The offset in the caller's state, if this is a variable's input or output. Those are not C parameters.
  std::optional<std::int64_t> state_offset{};

  bool has_fixed_shape() const { return std::ranges::all_of(type.shape, &Dim::is_constant); }
};

/// A member of the structure that holds the caller's state.
struct StateMember {
  Port port;
  /// The bytes of the initial value, or of one element that fills the member.
  std::string initial;
};

/// A member of the caller's structure of dims.
struct DimMember {
  Dim symbol;
  std::string identifier;
  /// The index of an earlier member with the same label, if any. The symbol's value is then the sum of both
  /// members, so a caller who leaves this one at 0 gives the same value to all dims with that label.
  std::optional<std::size_t> base;
};

struct Interface {
  /// Throws if an input or output is not a tensor, or if a variable's size is not constant.
  Interface(Settings settings, const runtime::Signature& signature, const instr::Program& program,
            const cpu::Target& target);

  /// Whether all sizes that the caller must know are constants.
  bool is_fixed() const { return symbols.empty(); }
  /// Returns the bytes reserved at the start of the workspace for the variables' next values.
  std::int64_t staging_bytes() const;
  /// Returns the outputs whose shapes are formulas of the dims.
  std::vector<Port> symbolic_outputs() const;

  Settings settings;
  std::vector<Dim> symbols;
  /// One member for each symbol. Members that have a base come last.
  std::vector<DimMember> dim_members;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StateMember> variables;
  std::int64_t state_bytes = 0;
  /// The workspace bytes reserved for allocations during a run, if the program makes any.
  std::optional<Dim> heap_bytes;
  bool has_functions = false;
  /// Whether the model draws random numbers, so that a run takes a seed.
  bool takes_seed = false;

 private:
  void add_variable(const runtime::Variable& variable);
};

/// Converts text to a lower-case identifier that is valid in both C and C++.
std::string to_identifier(std::string_view text);

}  // namespace ingot::standalone
