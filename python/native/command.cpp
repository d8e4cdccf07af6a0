#include "command.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ingot/tools/command.hpp"

namespace ingot::python {
namespace {

/// Calls into Python. The command then reports an exception like any other error, without a traceback.
auto with_gil(const auto& work) {
  const nb::gil_scoped_acquire held;
  try {
    return work();
  } catch (const nb::python_error& error) {
    // A message may hold a file's name, which need not be valid UTF-8.
    const nb::object message = nb::str(error.value()).attr("encode")("utf-8", "backslashreplace");
    throw Error(nb::cast<nb::bytes>(message).c_str());
  }
}

/// Converts a value of the command line. Its strings are decoded as those of `sys.argv` are.
struct ArgumentConverter {
  nb::object operator()(const auto& number) const { return nb::cast(number); }
  nb::object operator()(const std::string& text) const {
    return nb::steal(PyUnicode_DecodeFSDefault(text.c_str()));
  }
  nb::object operator()(const std::vector<std::string>& texts) const {
    nb::list list;
    for (const std::string& text : texts) list.append((*this)(text));
    return list;
  }
};

int command(const std::vector<nb::bytes>& arguments, const Readers& readers, const nb::callable& language) {
  Readers guarded;
  for (const auto& [extension, reader] : readers) {
    guarded[extension] = [&reader](const std::filesystem::path& path) {
      return with_gil([&] { return reader(path); });
    };
  }
  const LanguageCommands run_language = [&](const std::string& name, const Keywords& keywords) {
    with_gil([&] {
      const nb::dict converted;
      for (const auto& [key, value] : keywords)
        converted[key.c_str()] = std::visit(ArgumentConverter(), value);
      language(name, converted);
    });
  };
  std::vector<const char*> strings;
  strings.reserve(arguments.size());
  for (const nb::bytes& argument : arguments) strings.push_back(argument.c_str());
  return without_gil(
      [&] { return run_command(static_cast<int>(strings.size()), strings.data(), guarded, run_language); });
}

}  // namespace

void bind_command(nb::module_& module) { module.def("command", &command); }

}  // namespace ingot::python
