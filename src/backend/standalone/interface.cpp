#include "backend/standalone/interface.hpp"

#include <cctype>
#include <set>

#include "ir/graph/labels.hpp"
#include "runtime/abi.hpp"

namespace ingot::standalone {
namespace {

/// Keywords of C and C++, common macros in lower case, and what the header and its example use themselves.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default"
    " delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if"
    " imaginary inline int linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or"
    " or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof"
    " static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile"
    " while xor xor_eq dims job weights workspace ";

/// Generates unique identifiers. It also reserves each one with the suffix `_shape`.
class Namer {
 public:
  void reserve(const std::string& name) { used_.insert(name); }

  std::string operator()(std::string_view text) {
    const std::string stem = to_identifier(text);
    std::string name = stem;
    for (int number = 2; used_.contains(name) || used_.contains(name + "_shape"); ++number)
      name = fmt::format("{}_{}", stem, number);
    used_.insert({name, name + "_shape"});
    return name;
  }

 private:
  std::set<std::string> used_;
};

/// Returns a member for each symbol. One that repeats an earlier label becomes an extra (`DimMember::base`).
std::vector<DimMember> members_for(const std::vector<Dim>& symbols) {
  Namer name_of;
  std::vector<DimMember> members;
  std::vector<DimMember> extras;
  for (const Dim& symbol : symbols) {
    const std::string label = graph::label_of(symbol);
    const auto base = std::ranges::find(
        members, label, [](const DimMember& member) { return graph::label_of(member.symbol); });
    if (base == members.end()) {
      members.push_back({symbol, name_of(label)});
    } else {
      extras.push_back({symbol, "", base - members.begin()});
    }
  }
  for (DimMember& extra : extras) extra.identifier = name_of("extra " + extra.symbol.name());
  return joined(std::move(members), extras);
}

/// Returns an upper bound for a size, in terms of the `known` symbols, or nothing if there is no useful
/// bound.
std::optional<Dim> worst_case_size(const Dim& bytes, const std::vector<Dim>& known) {
  constexpr std::int64_t useless_bound = 1 << 24;
  bool is_bounded = true;
  const Dim worst = substitute(bytes, [&](const Atom& symbol) -> std::optional<Dim> {
    if (std::ranges::count(known, symbol.name, &Dim::name) > 0) return std::nullopt;
    const auto bound = worst_case_size(symbol.right, known);
    is_bounded = is_bounded && bound && bound->constant().value_or(0) < useless_bound;
    return is_bounded ? bound : Dim(1);
  });
  return is_bounded ? std::optional(worst) : std::nullopt;
}

/// Estimates the heap: enough to allocate each dynamic buffer once, plus a fixed amount if any size is
/// unbounded.
std::optional<Dim> heap_allowance(const instr::Program& program, const Interface& interface,
                                  const cpu::Target& target) {
  const std::int64_t unbounded_allowance = target.is_microcontroller() ? 16 << 10 : 1 << 20;
  const std::vector<Dim> known = joined(program.symbols, {instr::workers()});
  std::optional<Dim> total;
  bool has_unbounded = interface.has_functions;
  for (const instr::Buffer& buffer : program.buffers) {
    const bool is_output = buffer.kind == instr::Buffer::Kind::output;
    if (is_output ? !interface.outputs[buffer.place.value()].depends_on_data : !buffer.owns_memory())
      continue;
    const auto bytes = worst_case_size(buffer.type.bytes(), known);
    has_unbounded = has_unbounded || !bytes || buffer.kind == instr::Buffer::Kind::counted;
    // A loop's stacked result grows by doubling, and its earlier, smaller blocks still take space.
    total = total.value_or(0) + 5 * bytes.value_or(0) + 4 * abi::alignment;
  }
  return total && has_unbounded ? *total + unbounded_allowance : total;
}

}  // namespace

std::string to_identifier(std::string_view text) {
  std::string name;
  for (const unsigned char letter : text) {
    if (letter < 128 && std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty() || std::isdigit(name.front()) != 0) name = "x" + name;
  return name.ends_with("_t") || reserved_words.find(" " + name + " ") != std::string::npos ? name + "_1"
                                                                                            : name;
}

Interface::Interface(Settings settings, const runtime::Signature& signature, const instr::Program& program,
                     const cpu::Target& target)
    : settings(std::move(settings)),
      symbols(program.symbols),
      takes_seed(!instr::random_keys_of(program).empty()) {
  Namer name_of_port;
  if (takes_seed) name_of_port.reserve("seed");
  if (!signature.variables.empty()) name_of_port.reserve("state");
  const auto port_of = [&](const runtime::Port& port) {
    if (!port.data_type.empty())
      fail("a library takes and gives only tensors, and {} is a {}", quote(port.name), port.data_type);
    return Port{port.name, name_of_port(port.name)};
  };
  inputs = mapped(signature.inputs, port_of);
  outputs = mapped(signature.outputs, port_of);
  dim_members = members_for(symbols);

  for (const instr::Buffer& buffer : program.buffers) {
    const bool is_input = buffer.kind == instr::Buffer::Kind::input;
    if (!is_input && buffer.kind != instr::Buffer::Kind::output) continue;
    Port& port = (is_input ? inputs : outputs).at(buffer.place.value());
    port.type = buffer.type;
    std::vector<Dim> mentioned = symbols;
    for (const Dim& dim : buffer.type.shape) collect_symbols(dim, mentioned);
    port.depends_on_data = mentioned.size() > symbols.size();
  }
  Namer name_of_member;
  for (const runtime::Variable& variable : signature.variables) {
    inputs[variable.input].identifier = name_of_member(inputs[variable.input].name);
    add_variable(variable);
  }
  has_functions = std::ranges::any_of(program.body, instr::is_function);
  heap_bytes = heap_allowance(program, *this, target);
}

/// Members are laid out as C lays them out: each at the next multiple of the size of its elements.
void Interface::add_variable(const runtime::Variable& variable) {
  Port& input = inputs[variable.input];
  Port& output = outputs[variable.output];
  if (!input.type.bytes().is_constant() || output.type != input.type) {
    fail(
        "a library's state has a fixed size, and the variable {} is {} and then {}; fix the dims that it "
        "follows",
        quote(input.name), input.type, output.type);
  }
  const std::int64_t element = size_of(input.type.dtype);
  const std::int64_t offset = round_up(Dim(state_bytes), element).value();
  input.state_offset = output.state_offset = offset;
  // C has no empty arrays.
  state_bytes = offset + std::max(input.type.bytes().value(), element);
  variables.push_back({input, variable.bytes});
}

std::int64_t Interface::staging_bytes() const { return round_up(Dim(state_bytes), abi::alignment).value(); }

std::vector<Port> Interface::symbolic_outputs() const {
  std::vector<Port> ports = outputs;
  std::erase_if(ports, [](const Port& port) { return port.depends_on_data || port.has_fixed_shape(); });
  return ports;
}

}  // namespace ingot::standalone
