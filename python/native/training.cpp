#include "training.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "options.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;
using Keepers = std::vector<nb::object>;

/// Returns views of a mapping's arrays, which are valid as long as `keepers`. An unknown name is left for the
/// callee to refuse.
NamedArrays from_mapping(nb::handle mapping, const std::vector<Port>& ports, Keepers& keepers) {
  if (!nb::hasattr(mapping, "items")) throw Error("the arrays must be in a dict, by name");
  NamedArrays arrays;
  for (const nb::handle item : mapping.attr("items")()) {
    std::string name;
    if (!nb::try_cast(item[0], name)) throw Error("the name of an array is not a string");
    const auto port = std::ranges::find(ports, name, &Port::name);
    arrays[name] = from_python(item[1], port != ports.end() ? *port : Port{name}, keepers.emplace_back());
  }
  return arrays;
}

template <class Owner>
std::map<std::string, nb::object> weights_of(const Owner& owner) {
  import_numpy();
  std::map<std::string, nb::object> arrays;
  for (const auto& [name, array] : without_gil([&] { return owner.weights(); }))
    arrays[name] = to_numpy(array);
  return arrays;
}

Program with_weights(const Program& program, nb::handle weights) {
  import_numpy();
  Keepers keepers;
  const NamedArrays arrays = from_mapping(weights, {}, keepers);
  return without_gil([&] { return program.with_weights(arrays); });
}

double step(Trainer& trainer, nb::handle inputs, nb::handle labels) {
  Keepers keepers;
  const NamedArrays arrays = from_mapping(inputs, trainer.inputs(), keepers);
  std::optional<Array> answers;
  if (!labels.is_none())
    answers = from_python(labels, trainer.labels().value_or(Port{"labels"}), keepers.emplace_back());
  return without_gil([&] { return trainer.step(arrays, answers); });
}

Trainer make_trainer(const Program& program, const Optimizer& optimizer, const std::string& loss,
                     const decltype(Training::output)& output, const decltype(Training::trainable)& trainable,
                     const nb::dict& keywords) {
  import_numpy();
  const Options options = to_options(keywords);
  return without_gil([&] { return Trainer(program, {optimizer, loss, output, trainable}, options); });
}

Trainer load_trainer(const std::filesystem::path& path, const nb::dict& keywords) {
  import_numpy();
  const auto adjust = [&](Options& options) {
    const nb::gil_scoped_acquire held;
    options = to_options(keywords, options);
  };
  return without_gil([&] { return Trainer::load(path, adjust); });
}

}  // namespace

void bind_training(nb::module_& module, nb::class_<Program>& program) {
  program.def_prop_ro("weights", &weights_of<Program>, "Copies of the constants that have names.")
      .def("with_weights", &with_weights, "weights"_a,
           "A Program with other values for some weights. An input that is named becomes a weight.");
  nb::class_<SGD>(module, "SGD").def(nb::init<double, double, double, bool>());
  nb::class_<Adam>(module, "Adam").def(nb::init<double, double, double, double, double, bool>());
  nb::class_<Trainer>(module, "Trainer")
      .def(nb::new_(&make_trainer))
      .def_static("load", &load_trainer)
      .def("save", &Trainer::save, WithoutGil())
      .def_prop_ro("steps", &Trainer::steps, WithoutGil())
      .def_prop_ro("assumptions", &Trainer::assumptions)
      .def("step", &step, "inputs"_a, "labels"_a.none())
      .def_prop_rw("learning_rate", &Trainer::learning_rate, &Trainer::set_learning_rate, WithoutGil())
      .def_prop_ro("weights", &weights_of<Trainer>)
      .def("program", &Trainer::program, WithoutGil());
}

}  // namespace ingot::python
