// Expands the templates in templates/. In a template, `$(key)` is replaced by a value, and a line that starts
// with `?key ` is kept only if that value is not empty.
#include "backend/standalone/texts.hpp"

#include <cctype>
#include <map>
#include <sstream>

#include "ir/graph/labels.hpp"

namespace ingot::standalone {
namespace {

constexpr std::string_view header_template =
#include "header.h.in.inc"
    ;
constexpr std::string_view package_template =
#include "config.cmake.in.inc"
    ;
constexpr std::string_view example_template =
#include "main.c.in.inc"
    ;
constexpr std::string_view project_template =
#include "project.cmake.in.inc"
    ;
constexpr std::string_view pool_header =
#include "ingot_pthread_pool.h.inc"
    ;

using Substitutions = std::map<std::string, std::string>;

std::string expand_template(std::string_view pattern, const Substitutions& substitutions) {
  std::string text;
  std::istringstream lines{std::string(pattern)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('?')) {
      const std::size_t space = std::min(line.find(' '), line.size());
      if (substitutions.at(line.substr(1, space - 1)).empty()) continue;
      line.erase(0, space + 1);
    }
    std::size_t done = 0;
    for (std::size_t open = line.find("$("); open != std::string::npos; open = line.find("$(", done)) {
      const std::size_t close = line.find(')', open);
      text += line.substr(done, open - done) + substitutions.at(line.substr(open + 2, close - open - 2));
      done = close + 1;
    }
    text += line.substr(done) + '\n';
  }
  return text;
}

std::string in_capitals(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

/// Quotes text for a C comment, escaping any character that could open or close a comment or form a trigraph.
std::string for_comment(std::string_view text) {
  std::string safe;
  for (const unsigned char letter : quote(text)) {
    const bool is_plain = letter != '*' && letter != '?' && letter < 127;
    safe += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\x{:02x}", letter);
  }
  return safe;
}

/// Returns the C type of an element. A dtype that C does not have is passed as an unsigned integer of its
/// size.
std::string c_type_of(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::f64) return dtype == DType::f32 ? "float" : "double";
  const bool is_signed = is_signed_integer(dtype) && !is_narrow(dtype);
  return fmt::format("{}int{}_t", is_signed ? "" : "u", 8 * size_of(dtype));
}

/// Builds the template values that have one entry for each input, output or dim.
class TemplateLists {
 public:
  explicit TemplateLists(const Interface& interface) : interface_(interface) {
    for (std::size_t i = 0; i < interface.dim_members.size(); ++i) add_dim_member(i);
    if (!interface.variables.empty()) add_state();
    for (const Port& port : interface.inputs) add_port(port, true);
    for (const Port& port : interface.outputs) add_port(port, false);
    if (interface.takes_seed) {
      add("parameters", "uint64_t seed");
      add("arguments", "seed");
    }
    for (const Port& port : interface.symbolic_outputs())
      add("shape_members", "  int64_t {}[{}];", port.identifier, port.type.rank());
  }

  void put_into(Substitutions& substitutions) {
    for (const char* key : {"dim_members", "dim_arguments", "port_table", "buffer_sizes", "element_counts",
                            "shape_members", "state_members", "allocations", "prints", "frees"})
      substitutions[key] = join(lists_[key], "\n");
    substitutions["parameters"] = join(joined(lists_["parameters"], {""}), ",\n    ");
    substitutions["arguments"] = join(joined(lists_["arguments"], {""}), ", ");
  }

 private:
  template <class... Values>
  void add(const std::string& list, fmt::format_string<Values...> pattern, Values&&... values) {
    lists_[list].push_back(fmt::format(pattern, std::forward<Values>(values)...));
  }

  void add_dim_member(std::size_t number) {
    const auto& [symbol, identifier, base] = interface_.dim_members[number];
    add("dim_members", "  int64_t {}; /* {} */", identifier,
        base ? fmt::format("added to {}; 0 unless the inputs differ in it",
                           interface_.dim_members[*base].identifier)
             : for_comment(graph::label_of(symbol)));
    add("dim_arguments", "  dims.{} = argc > {} ? atoll(argv[{}]) : {};", identifier, number + 1, number + 1,
        base ? 0 : 1);
  }

  /// Prints a dim in terms of the dims structure's members, each with `prefix`, or as "?" if it depends on
  /// data.
  std::string spell(const Dim& dim, const std::string& prefix = "") const {
    const std::vector<DimMember>& members = interface_.dim_members;
    const auto named = [&](const DimMember& member) { return Dim::symbol(prefix + member.identifier); };
    bool is_known = true;
    const Dim in_c = substitute(dim, [&](const Atom& symbol) -> std::optional<Dim> {
      const auto found = std::ranges::find(members, symbol.name,
                                           [](const DimMember& member) { return member.symbol.name(); });
      is_known = is_known && found != members.end();
      if (!is_known) return std::nullopt;
      return found->base ? named(members[*found->base]) + named(*found) : named(*found);
    });
    return is_known ? to_string(in_c) : "?";
  }

  std::string factor_for(const Dim& dim, const std::string& prefix) const {
    const std::string sum = spell(dim, prefix);
    return sum.find(' ') != std::string::npos ? "(" + sum + ")" : sum;
  }

  /// Returns the example program's C expression for a tensor's number of elements.
  std::string count_of(const Port& port, bool is_input) const {
    const std::string& name = port.identifier;
    if (port.has_fixed_shape()) return count_macro(port);
    std::vector<std::string> factors;
    for (const Dim& dim : port.type.shape) {
      const std::size_t axis = factors.size();
      factors.push_back(dim.is_constant()      ? to_string(dim)
                        : is_input             ? factor_for(dim, "dims.")
                        : port.depends_on_data ? fmt::format("out_{}_shape[{}]", name, axis)
                                               : fmt::format("shapes.{}[{}]", name, axis));
    }
    return fmt::format("(size_t)({})", join(factors, " * "));
  }

  std::string count_macro(const Port& port) const {
    return in_capitals(fmt::format("{}_{}_ELEMENTS", interface_.settings.name, port.identifier));
  }

  void add_state() {
    add("parameters", "{}_state* state", interface_.settings.name);
    add("arguments", "&state");
    for (const StateMember& variable : interface_.variables) {
      const Port& port = variable.port;
      add("state_members", "  {} {}[{}]; /* {}{} */", c_type_of(port.type.dtype), port.identifier,
          max(port.type.elements(), 1), port.type,
          port.name == port.identifier ? "" : " " + for_comment(port.name));
    }
  }

  void add_port(const Port& port, bool is_input) {
    if (port.state_offset) return;
    const std::string& name = port.identifier;
    const std::string type = c_type_of(port.type.dtype);
    const std::string variable = (is_input ? "in_" : "out_") + name;
    const std::string count = count_of(port, is_input);
    add("port_table", " *   {:<6}  {}  {}[{}]{}", is_input ? "input" : "output", name, port.type.dtype,
        join(mapped(port.type.shape, [&](const Dim& dim) { return spell(dim); })),
        port.name == name ? "" : "  " + for_comment(port.name));
    if (port.has_fixed_shape())
      add("element_counts", "#define {} {}", count_macro(port), port.type.bytes() / size_of(port.type.dtype));

    if (port.depends_on_data) {
      add("parameters", "{0}** {1}, int64_t {1}_shape[{2}]", type, name, port.type.rank());
      add("arguments", "&{0}, {0}_shape", variable);
      add("allocations", "  {0}* {1} = NULL;\n  int64_t {1}_shape[{2}];", type, variable, port.type.rank());
    } else {
      add("parameters", "{}{}* {}", is_input ? "const " : "", type, name);
      add("arguments", "{}", variable);
      const auto factors = mapped(port.type.shape, [&](const Dim& dim) { return factor_for(dim, ""); });
      add("buffer_sizes", " *   {}  {}", name, join(joined(factors, {"sizeof(" + type + ")"}), " * "));
      add("allocations", "  {0}* {1} = ({0}*)calloc({2}, sizeof({0}));", type, variable, count);
      add("frees", "  free({});", variable);
    }
    if (!is_input) add("prints", R"(    PRINT("{}", {}, {});)", name, variable, count);
  }

  const Interface& interface_;
  std::map<std::string, std::vector<std::string>> lists_;
};

}  // namespace

std::vector<File> write_texts(const Interface& interface, const BuildInfo& info) {
  const Settings& settings = interface.settings;
  const auto only_if = [](bool holds, const std::string& text = "yes") { return holds ? text : ""; };
  const bool has_threads = info.target.pointer_bytes() == 8;
  const bool is_linkable = !info.library.ends_with(".wasm");
  const bool is_x86 = info.target.architecture == cpu::Architecture::x86_64;
  const std::string processor_check = write_processor_check(info.target);
  Substitutions substitutions{
      {"name", settings.name},
      {"NAME", in_capitals(settings.name)},
      {"library", info.library},
      {"kind", settings.is_shared ? "SHARED" : "STATIC"},
      {"architecture", std::string(to_string(info.target.architecture))},
      {"features", join(info.target.features, " ")},
      {"processor_check", processor_check},
      {"cpuid", only_if(is_x86)},
      {"hwcap", only_if(!is_x86 && !processor_check.empty())},
      {"workspace_bytes", only_if(interface.is_fixed(), std::to_string(info.workspace_bytes))},
      {"dims_parameter", only_if(!interface.is_fixed(), fmt::format("const {}_dims* dims, ", settings.name))},
      {"dims_argument", only_if(!interface.is_fixed(), "&dims, ")},
      {"general", info.general},
      {"weight_file", info.weight_file},
      {"weight_bytes", only_if(!settings.embeds_weights, std::to_string(info.weight_file_bytes))},
      {"weights_parameter", only_if(!settings.embeds_weights, ", const void* weights")},
      {"weights_argument", only_if(!settings.embeds_weights, ", weights")},
      {"seed", only_if(interface.takes_seed)},
      {"heap", only_if(interface.heap_bytes.has_value())},
      {"found_outputs", only_if(std::ranges::any_of(interface.outputs, &Port::depends_on_data))},
  };
  TemplateLists(interface).put_into(substitutions);

  std::vector<File> files{{settings.name + ".h", expand_template(header_template, substitutions)}};
  if (has_threads) files.push_back({"ingot_pthread_pool.h", std::string(pool_header)});
  if (is_linkable) {
    files.push_back({settings.name + "-config.cmake", expand_template(package_template, substitutions)});
    files.push_back({"main.c", expand_template(example_template, substitutions), true});
    files.push_back({"CMakeLists.txt", expand_template(project_template, substitutions), true});
  }
  return files;
}

}  // namespace ingot::standalone
