// What a stand-alone library shows to C. Its header and its exported code are both made from this.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/instr/ir.hpp"
#include "runtime/signature.hpp"

namespace ingot::standalone {

struct Settings {
  /// It starts every name in the header.
  std::string name;
  bool is_shared = false;
  bool embeds_weights = true;
};

/// The numbers equal those of `ingot_status`.
enum Status : std::uint8_t { ok = 0, bad_argument = 1, out_of_memory = 3, failed_check = 4, stopped = 9 };

struct Port {
  std::string name;
  std::string identifier;
  TensorType type;
  /// Such an output is left in the workspace.
  bool depends_on_data = false;
  /// For the input and the output of a variable, which are no parameters, its offset in the caller's state.
  std::optional<std::int64_t> state_offset{};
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
  /// If an earlier member has the same label, this is that one, and the symbol is the sum of the two. So a
  /// caller who sets only the labels gives equal values to the dims of each.
  std::optional<std::size_t> base;
};

struct Interface {
  /// Throws if a port is not a tensor, or the size of a variable is not a constant.
  Interface(Settings settings, const runtime::Signature& signature, const instr::Program& program,
            const cpu::Target& target);

  /// Whether all sizes that the caller must know are constants.
  bool is_fixed() const { return symbols.empty(); }
  /// The room at the start of the workspace for the variables' next values.
  std::int64_t staging_bytes() const;
  /// The outputs whose shapes are formulas of the dims.
  std::vector<Port> symbolic_outputs() const;

  Settings settings;
  std::vector<Dim> symbols;
  /// There is one for each symbol. Those that have a base come last.
  std::vector<DimMember> dim_members;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StateMember> variables;
  std::int64_t state_bytes = 0;
  /// The room in the workspace for memory that is allocated as the program runs, if any is.
  std::optional<Dim> heap_bytes;
  bool has_functions = false;
  /// Whether the model draws random numbers, so that a run takes a seed.
  bool takes_seed = false;

 private:
  void add_variable(const runtime::Variable& variable);
};

/// The nearest thing to a text that C and C++ take as a name.
std::string to_identifier(std::string_view text);

}  // namespace ingot::standalone
