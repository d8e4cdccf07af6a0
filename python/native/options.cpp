// The type of an option's field decides its Python type and its conversion, through `Keyword`. Only an option
// of a new type needs anything here.
#include "options.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "devices.hpp"
#include "ingot/option_table.hpp"
#include "ports.hpp"
#include "quantization.hpp"

namespace ingot::python {
namespace {

/// The conversion that nanobind has for a type. It returns false for a value of another Python type.
template <class Field>
struct Cast {
  static bool convert(nb::handle value, Field& field) { return nb::try_cast(value, field); }
};

/// `annotation()` returns the text of the Python type for a `Field`, and `convert` is as in `Cast`.
template <class Field>
struct Keyword : Cast<Field> {
  static_assert(std::is_arithmetic_v<Field> || std::same_as<Field, std::string>, "specialize Keyword");
  static std::string annotation() {
    if (std::same_as<Field, bool>) return "bool";
    if (std::same_as<Field, std::string>) return "str";
    return std::integral<Field> ? "int" : "float";
  }
};

template <class Value>
struct Keyword<std::optional<Value>> {
  static std::string annotation() { return Keyword<Value>::annotation(); }
  static bool convert(nb::handle value, std::optional<Value>& field) {
    return Keyword<Value>::convert(value, field.emplace());
  }
};

/// A 64-bit unsigned option is a seed, which `ingot.load` takes too.
template <>
struct Keyword<std::uint64_t> {
  static std::string annotation() { return "int"; }
  static bool convert(nb::handle value, std::uint64_t& seed) {
    seed = *as_seed(value);
    return true;
  }
};

template <>
struct Keyword<Array::Shape> : Cast<Array::Shape> {
  static std::string annotation() { return "Sequence[int]"; }
};

template <>
struct Keyword<decltype(Options::tuning)> : Cast<decltype(Options::tuning)> {
  static std::string annotation() { return "bool | str | os.PathLike[str]"; }
};

template <class Value>
struct Keyword<std::map<std::string, Value>> {
  static std::string annotation() { return "Mapping[str, " + Keyword<Value>::annotation() + "]"; }
  static bool convert(nb::handle mapping, std::map<std::string, Value>& values) {
    if (!nb::hasattr(mapping, "items")) return false;
    values.clear();
    for (const nb::handle item : mapping.attr("items")()) {
      std::string name;
      if (!nb::try_cast(item[0], name) || !Keyword<Value>::convert(item[1], values[name])) return false;
    }
    return true;
  }
};

/// One string stands for a set of itself, and not for a set of its letters.
template <>
struct Keyword<std::set<std::string>> {
  static std::string annotation() { return "Iterable[str]"; }
  static bool convert(nb::handle value, std::set<std::string>& names) {
    return nb::try_cast(nb::isinstance<nb::str>(value) ? nb::make_tuple(value) : nb::borrow(value), names);
  }
};

template <>
struct Keyword<std::vector<Device>> {
  static std::string annotation() { return "Iterable[Device]"; }
  static bool convert(nb::handle value, std::vector<Device>& devices) {
    if (!nb::isinstance<nb::iterable>(value)) return false;
    for (const nb::handle device : value) devices.push_back(to_device(device));
    return true;
  }
};

template <>
struct Keyword<Calibration> {
  static std::string annotation() { return "Calibration"; }
  static bool convert(nb::handle value, Calibration& calibration) {
    calibration = to_calibration(value);
    return true;
  }
};

using Rule = QuantizationRules::mapped_type;
template <>
struct Keyword<Rule> {
  static std::string annotation() { return "str | Scheme"; }
  static bool convert(nb::handle value, Rule& rule) {
    rule = nb::isinstance<nb::str>(value) ? Rule(nb::cast<std::string>(value)) : Rule(to_scheme(value));
    return true;
  }
};

const char* name_of_kind(OptionKind kind) {
  switch (kind) {
    case OptionKind::code: return "code";
    case OptionKind::quantization: return "quantization";
    case OptionKind::partitioning: return "partitioning";
    case OptionKind::compiler: return "compiler";
    case OptionKind::loading: return "loading";
    case OptionKind::running: break;
  }
  return "running";
}

nb::list table_rows() {
  nb::list rows;
  for_each_option<has_help>([&]<class Field>(const OptionInfo& info, Field Options::* field) {
    // An empty container or optional is None in Python.
    nb::object by_default = nb::none();
    if constexpr (std::is_convertible_v<bool, Field> || std::same_as<Field, std::string>)
      by_default = nb::cast(Options().*field);
    const std::string annotation = Keyword<Field>::annotation() + (by_default.is_none() ? " | None" : "");
    rows.append(nb::make_tuple(info.name, name_of_kind(info.kind), annotation, by_default, info.help,
                               info.needs_whole_model));
  });
  return rows;
}

}  // namespace

Options to_options(const nb::dict& keywords, Options options) {
  for_each_option<has_help>([&]<class Field>(const OptionInfo& info, Field Options::* field) {
    const std::string name(info.name);
    const nb::object value = keywords.attr("get")(name);
    if (value.is_none()) return;
    // Python gives a custom scheme in the place of a precision's name.
    if (name == "precision" && !nb::isinstance<nb::str>(value)) {
      options.scheme = to_scheme(value);
    } else if (!Keyword<Field>::convert(value, options.*field)) {
      const std::string message = "the option " + name + " takes " + Keyword<Field>::annotation() + ", not " +
                                  nb::repr(value).c_str();
      throw nb::type_error(message.c_str());
    }
  });
  return options;
}

void bind_options(nb::module_& module) { module.def("option_table", &table_rows); }

}  // namespace ingot::python
