// The extension module ingot._native. python/ingot/_native.pyi has its types.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "command.hpp"
#include "data.hpp"
#include "device_arrays.hpp"
#include "devices.hpp"
#include "host.hpp"
#include "images.hpp"
#include "importer.hpp"
#include "language_model.hpp"
#include "options.hpp"
#include "ports.hpp"
#include "quantization.hpp"
#include "training.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;

std::vector<nb::str> names_of(const std::vector<Port>& ports) {
  std::vector<nb::str> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(to_str(port.name));
  return names;
}

nb::tuple shape_of(const Port& port) {
  nb::list dims;
  for (const auto& dim : port.shape) {
    const auto* symbol = std::get_if<std::string>(&dim);
    dims.append(symbol != nullptr ? nb::object(to_str(*symbol)) : nb::cast(std::get<std::int64_t>(dim)));
  }
  return nb::tuple(dims);
}

/// `owner` is a Model or a Stateful, here and below.
nb::dict read_state(const auto& owner, const std::vector<Port>& ports) {
  return to_dict(ports, without_gil([&] { return owner.state(); }));
}

void reset_state(auto& owner, const std::vector<Port>& ports, nb::handle state) {
  if (!state.is_none() && !nb::hasattr(state, "keys"))
    throw Error("reset takes a dict of arrays, as `state` is");
  std::vector<nb::object> keepers;
  const NamedArrays arrays = state.is_none() ? NamedArrays() : from_dict(ports, state, keepers);
  without_gil([&] { owner.reset(arrays); });
}

Program with_variables(const Program& program, nb::handle initial_values) {
  if (!nb::hasattr(initial_values, "keys")) throw Error("with_variables takes a dict of initial values");
  import_numpy();
  std::vector<nb::object> keepers;
  NamedArrays arrays;
  // A Python integer stays an integer here, and then fills a variable of floats too.
  for (const auto& [key, value] : as_dict(initial_values))
    arrays[as_name(key)] = from_python(value, {as_name(key), DType::i64}, keepers.emplace_back());
  return without_gil([&] { return program.with_variables(arrays); });
}

/// A model with its names as Python strings, so that a run makes none.
class BoundModel {
 public:
  BoundModel(Model model, std::optional<std::int64_t> asked_threads)
      : model_(std::move(model)),
        asked_threads_(asked_threads),
        input_names_(names_of(model_.inputs())),
        output_names_(names_of(model_.outputs())) {
    import_numpy();
  }

  const Model& model() const { return model_; }

  /// Returns the arguments with which `load_bytes` recreates the model, for pickling.
  nb::tuple state() const {
    const std::span<const std::byte> file = model_.bytes();
    return nb::make_tuple(nb::bytes(file.data(), file.size()), asked_threads_, model_.next_seed());
  }

  nb::dict run(nb::handle inputs) const {
    const nb::dict named = as_dict(inputs);
    if (named.size() != input_names_.size()) refuse_names(named);
    const std::vector<nb::object> results = call([&](std::size_t index) {
      PyObject* input = PyDict_GetItem(named.ptr(), input_names_[index].ptr());
      if (input == nullptr) refuse_names(named);
      return nb::borrow(input);
    });
    nb::dict outputs;
    for (std::size_t i = 0; i < results.size(); ++i) outputs[output_names_[i]] = results[i];
    return outputs;
  }

  nb::object operator()(const nb::args& inputs) const {
    if (inputs.size() != input_names_.size()) model_.call(std::vector<Data>(inputs.size()));  // throws
    const std::vector<nb::object> results =
        call([&](std::size_t index) -> nb::object { return inputs[index]; });
    if (results.size() == 1) return results[0];
    nb::list outputs;
    for (const nb::object& result : results) outputs.append(result);
    return nb::tuple(outputs);
  }

 private:
  /// Lets the model throw its own error for the wrong names, so that every caller gets the same message.
  [[noreturn]] void refuse_names(const nb::dict& named) const {
    NamedArrays placeholders;
    for (const auto& [name, input] : named) placeholders[as_name(name)] = {};
    model_.run(placeholders);
    throw InternalError("the model took inputs of the wrong names");
  }

  std::vector<nb::object> call(const auto& input_at) const {
    if (!model_.data_types().empty()) return call_on_data(input_at);
    std::vector<nb::object> keepers(input_names_.size());
    std::vector<Array> arrays;
    arrays.reserve(keepers.size());
    for (std::size_t i = 0; i < keepers.size(); ++i) {
      arrays.push_back(from_python(input_at(i), model_.inputs()[i], keepers[i]));
    }
    std::vector<nb::object> outputs;
    outputs.reserve(output_names_.size());
    for (Array& result : without_gil([&] { return model_(arrays); }))
      outputs.push_back(to_python(std::move(result)));
    return outputs;
  }

  std::vector<nb::object> call_on_data(const auto& input_at) const {
    std::vector<nb::object> keepers;
    std::vector<Data> inputs;
    inputs.reserve(input_names_.size());
    for (const Port& port : model_.inputs())
      inputs.push_back(to_data(input_at(inputs.size()), model_, port, keepers));
    std::vector<nb::object> outputs;
    for (const Data& result : without_gil([&] { return model_.call(inputs); }))
      outputs.push_back(from_data(result, model_, model_.outputs()[outputs.size()]));
    return outputs;
  }

  Model model_;
  std::optional<std::int64_t> asked_threads_;
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
};

BoundModel seeded(BoundModel bound, nb::handle seed) {
  if (const auto number = as_seed(seed)) bound.model().reseed(*number);
  return bound;
}

class BoundStateful {
 public:
  BoundStateful(const BoundModel& bound, const std::map<std::string, std::string>& carry)
      : model_(bound.model()), inputs_(inputs_with_variables(model_)), stateful_(model_.stateful(carry)) {}

  nb::dict run(nb::handle inputs) {
    std::vector<nb::object> keepers;
    const NamedArrays arrays = from_dict(inputs_, inputs, keepers);
    return to_dict(model_.outputs(), without_gil([&] { return stateful_.run(arrays); }));
  }

  nb::dict state() const { return read_state(stateful_, inputs_); }
  void reset(nb::handle state) { reset_state(stateful_, inputs_, state); }

 private:
  Model model_;
  std::vector<Port> inputs_;
  Stateful stateful_;
};

/// Defines the Python exception for a C++ one. nanobind tries the latest first, so bind a base before its
/// subclasses.
template <class Kind>
nb::handle bind_error(nb::module_& module, const std::string& name, const char* doc, nb::handle base = {}) {
  PyObject* type = PyErr_NewExceptionWithDoc(("ingot." + name).c_str(), doc, base.ptr(), nullptr);
  module.attr(name.c_str()) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Kind& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type), to_str(error.what()).ptr());
        }
      },
      type);
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::handle base = bind_error<Error>(module, "Error", "The base of every error that Ingot raises.");
  bind_error<QueueFullError>(module, "QueueFullError",
                             "A host is at its capacity, and has refused the request.", base);
  bind_error<DeadlineError>(module, "DeadlineError", "A request was not answered in its time.", base);
}

void bind_program(nb::module_& module) {
  nb::class_<Program> program(module, "Program", "A model in Graph IR. str() gives its text.");
  bind_training(module, program);
  program.def("__str__", &Program::text, WithoutGil())
      .def("with_variables", &with_variables, "initial_values"_a,
           "A Program that keeps each named input `v` between calls. The output `v.next` is its next value.")
      .def("save", &Program::save, "path"_a, WithoutGil(),
           "Writes a .graph file, and large weights beside it.");
  module.def("parse", &Program::parse, "text"_a, WithoutGil(), "Reads the text of a Program.");
  module.def("grad", &grad, WithoutGil());
  module.def("read_file", &Program::read, WithoutGil());
  module.def("read_onnx", [](const nb::bytes& bytes, const Shapes& shapes) {
    std::string copy(bytes.c_str(), bytes.size());
    return without_gil([&] { return Program::from_onnx(std::move(copy), shapes); });
  });
}

void bind_model(nb::module_& module) {
  nb::class_<Port>(module, "Port", "An input or an output of a model.")
      .def_prop_ro("name", [](const Port& port) { return to_str(port.name); })
      .def_prop_ro("dtype",
                   [](const Port& port) {
                     return port.data_type.empty() ? to_numpy(port.dtype)
                                                   : nb::module_::import_("numpy").attr("dtype")("O");
                   })
      .def_prop_ro(
          "data_type",
          [](const Port& port) {
            return port.data_type.empty() ? nb::none() : nb::object(to_str(port.data_type));
          },
          "The name of its data type, or None for a tensor.")
      .def_prop_ro("shape", &shape_of, "Each dim is a number, or the text of a symbol or expression.")
      .def("__repr__", [](const Port& port) { return to_str(port.name + ": " + type_of(port)); });

  nb::class_<BoundStateful>(module, "Stateful", "A stream of runs, with state of its own.")
      .def("run", &BoundStateful::run, "inputs"_a,
           "Takes arrays by name, and returns the outputs that are not carried.")
      .def("reset", &BoundStateful::reset, "state"_a = nb::none(), "Replaces the whole state with `state`.")
      .def_prop_ro("state", &BoundStateful::state, "A NumPy copy of the state, by name.");

  nb::class_<BoundModel>(module, "Model", "A compiled model. Several threads may run it at once.")
      .def("run", &BoundModel::run, "inputs"_a, "Takes arrays by name, and returns a dict in output order.")
      .def("__call__", &BoundModel::operator(), "Takes arrays in order, and returns one or a tuple of them.")
      .def(
          "stateful",
          [](const BoundModel& bound, const std::map<std::string, std::string>& carry) {
            return BoundStateful(bound, carry);
          },
          "carry"_a = nb::dict(),
          "A stream with its own variables. `carry` gives, for each other output to keep, the input that it "
          "becomes.")
      .def(
          "reset",
          [](const BoundModel& bound, nb::handle state) {
            reset_state(bound.model(), bound.model().variables(), state);
          },
          "state"_a = nb::none(), "Gives the variables the values in `state`, or else their initial ones.")
      .def_prop_ro(
          "state",
          [](const BoundModel& bound) { return read_state(bound.model(), bound.model().variables()); },
          "A NumPy copy of each variable, by name.")
      .def_prop_ro("variables", [](const BoundModel& bound) { return bound.model().variables(); })
      .def_prop_ro("inputs", [](const BoundModel& bound) { return bound.model().inputs(); })
      .def_prop_ro("outputs", [](const BoundModel& bound) { return bound.model().outputs(); })
      .def_prop_ro("threads", [](const BoundModel& bound) { return bound.model().threads(); })
      .def_prop_ro(
          "devices",
          [](const BoundModel& bound) {
            nb::list statuses;
            for (const DeviceStatus& status : without_gil([&] { return bound.model().devices(); }))
              statuses.append(from_status(status));
            return statuses;
          },
          "The status of each device that it is spread over, if any.")
      .def(
          "save",
          [](const BoundModel& bound, const std::filesystem::path& path) { bound.model().save(path); },
          "path"_a, WithoutGil(), "Writes a .ingot file.");

  module.def(
      "load",
      [](const std::filesystem::path& path, std::optional<std::int64_t> threads, nb::handle seed) {
        return seeded({without_gil([&] { return Model::load(path, threads); }), threads}, seed);
      },
      "path"_a, "threads"_a = nb::none(), nb::kw_only(), "seed"_a = nb::none(),
      "Loads a .ingot file, which holds native code: trust it as you would a shared library.");
  module.def(
      "load_bytes",
      [](const nb::bytes& file, std::optional<std::int64_t> threads, nb::handle seed) {
        const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
        return seeded({without_gil([&] { return Model::from_bytes(bytes, threads); }), threads}, seed);
      },
      "file"_a, "threads"_a.none(), "seed"_a.none());
  module.def("state_of", &BoundModel::state);
  module.def("compiled_of", [](const BoundModel& bound) { return bound.model(); });
  module.def("compile", [](const Program& program, const nb::dict& keywords) {
    const Options options = to_options(keywords);
    return BoundModel(without_gil([&] { return compile(program, options); }), options.threads);
  });
  module.def("export_library",
             [](const Program& program, const std::filesystem::path& folder, const std::string& name,
                bool shared, bool embed_weights, const nb::dict& keywords) {
               const Options options = to_options(keywords);
               return without_gil(
                   [&] { return export_library(program, folder, {name, shared, embed_weights}, options); });
             });
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);  // the caches of torch.compile keep models to the very end
  module.attr("version") = ingot::version();
  ingot::python::bind_errors(module);
  ingot::python::bind_program(module);
  ingot::python::bind_device_array(module);
  ingot::python::bind_options(module);
  ingot::python::bind_model(module);
  ingot::python::bind_host(module);
  ingot::python::bind_images(module);
  ingot::python::bind_quantization(module);
  ingot::python::bind_importer(module);
  ingot::python::bind_language_model(module);
  ingot::python::bind_command(module);
}
