#include "quantization.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "options.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;

template <class Field>
void read(nb::handle object, const char* name, Field& field) {
  const nb::object value = object.attr(name);
  if (!nb::try_cast(value, field)) throw Error(std::string(name) + " cannot be " + nb::repr(value).c_str());
}

Encoding to_encoding(nb::handle object) {
  Encoding encoding;
  read(object, "bits", encoding.bits);
  read(object, "signed", encoding.is_signed);
  read(object, "symmetric", encoding.symmetric);
  read(object, "power_of_two", encoding.power_of_two);
  read(object, "by", encoding.by);
  read(object, "group_size", encoding.group_size);
  return encoding;
}

/// Each sample is copied, since Python may change it once the GIL is released.
SampleStream to_stream(const nb::object& samples) {
  // The compiler copies the stream without the GIL, so the copies share one reference to the iterator.
  return [iterator = std::make_shared<const nb::object>(samples)]() -> std::optional<NamedArrays> {
    const nb::gil_scoped_acquire held;
    const nb::object sample = nb::module_::import_("builtins").attr("next")(*iterator, nb::none());
    if (sample.is_none()) return std::nullopt;
    NamedArrays arrays;
    for (const auto& [key, value] : nb::cast<nb::dict>(sample)) {
      const auto name = nb::cast<std::string>(key);
      nb::object keeper;
      // A Python integer stays an integer here, and then stands for a float too.
      const Array view = from_python(value, {name, DType::i64}, keeper).to({});
      arrays[name] = Array::copy(view.dtype(), view.shape(), view.bytes());
    }
    return arrays;
  };
}

/// Returns the report as tuples, in the order of the fields of the classes in _quantization.py.
nb::tuple to_python(const QuantizationReport& report) {
  nb::list layers;
  for (const auto& [nodes, op, weights, precision, reason, weight_error, error, sensitivity] :
       report.layers) {
    nb::list names;
    for (const std::string& node : nodes) names.append(to_str(node));
    layers.append(nb::make_tuple(nb::tuple(names), op, weights, precision,
                                 reason.empty() ? std::nullopt : std::optional(reason), weight_error, error,
                                 sensitivity));
  }
  nb::list outputs;
  for (const auto& [name, error, agreement] : report.outputs)
    outputs.append(nb::make_tuple(to_str(name), error, agreement));
  return nb::make_tuple(layers, outputs, report.runs);
}

}  // namespace

Scheme to_scheme(nb::handle object) {
  if (!nb::isinstance(object, nb::module_::import_("ingot._schemes").attr("Scheme"))) {
    throw Error(std::string("a precision is a name such as \"int8\", or an ingot.Scheme, not ") +
                nb::repr(object).c_str());
  }
  static const std::map<std::string, DType> accumulators{
      {"i16", DType::i16}, {"i32", DType::i32}, {"i64", DType::i64}, {"f32", DType::f32}};
  const nb::object activations = object.attr("activations");
  Scheme scheme{.weights = to_encoding(object.attr("weights")),
                .activations = activations.is_none() ? std::nullopt : std::optional(to_encoding(activations)),
                .tables = to_encoding(object.attr("tables"))};
  std::string accumulator;
  read(object, "accumulator", accumulator);
  if (!accumulators.contains(accumulator))
    throw Error("an accumulator is i16, i32, i64 or f32, not " + accumulator);
  scheme.accumulator = accumulators.at(accumulator);
  read(object, "dynamic", scheme.dynamic);
  read(object, "rounding", scheme.rounding);
  read(object, "method", scheme.method);
  read(object, "percentile", scheme.percentile);
  read(object, "smoothing", scheme.smoothing);
  read(object, "bias_correction", scheme.bias_correction);
  return scheme;
}

Calibration to_calibration(nb::handle given) {
  import_numpy();
  const nb::object data = nb::module_::import_("ingot._schemes").attr("open_calibration")(given);
  if (nb::isinstance<CalibrationProfile>(data)) return nb::cast<CalibrationProfile>(data);
  if (PyIter_Check(data.ptr()) != 0) return to_stream(data);
  CalibrationFiles files;
  read(data, "path", files.path);
  read(data, "mean", files.mean);
  read(data, "std", files.deviation);
  read(data, "fit", files.fit);
  read(data, "fill", files.fill);
  return files;
}

void bind_quantization(nb::module_& module) {
  nb::class_<CalibrationProfile>(module, "CalibrationProfile",
                                 "The statistics of a model's activations on some data.")
      .def_static("load", &CalibrationProfile::load, "path"_a, WithoutGil())
      .def("save", &CalibrationProfile::save, "path"_a, WithoutGil(), "Writes a .json file.")
      .def_prop_ro("runs", &CalibrationProfile::runs, "The number of runs that it was taken from.");
  module.def("calibrate", [](const Program& program, const nb::dict& keywords) {
    const Options options = to_options(keywords);
    return without_gil([&] { return calibrate(program, options); });
  });
  module.def("quantize", [](const Program& program, const nb::dict& keywords, bool by_layer) {
    const Options options = to_options(keywords);
    const Quantized result = without_gil([&] { return quantize(program, options, by_layer); });
    return nb::make_tuple(result.program, to_python(result.report));
  });
}

}  // namespace ingot::python
