#include "importer.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "api/fingerprint.hpp"
#include "api/importer.hpp"

namespace ingot::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

DType dtype_named(const std::string& name) {
  for (auto number = static_cast<int>(DType::boolean); number <= static_cast<int>(DType::u2); ++number) {
    if (name == name_of(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  throw Error("Ingot has no dtype " + name);
}

/// In Python, a dim that is known is an int.
nb::object to_size(const Extent& extent) {
  const auto number = extent.number();
  return number ? nb::cast(*number) : nb::cast(extent);
}

void bind_dim(nb::module_& module) {
  nb::class_<Extent> dim(module, "Dim");
  dim.def(nb::init_implicit<std::int64_t>())
      .def_static("symbol", [](const std::string& name) { return Extent(name); })
      .def("__repr__", &Extent::text)
      .def("__eq__", &Importer::same, nb::is_operator());
  const auto define = [&](const std::string& name, auto function) {
    const auto call = [=](const Extent& x, const Extent& y) { return to_size(std::invoke(function, x, y)); };
    dim.def(("__" + name + "__").c_str(), call, nb::is_operator());
    dim.def(("__r" + name + "__").c_str(), [=](const Extent& y, const Extent& x) { return call(x, y); },
            nb::is_operator());
  };
  define("add", &Extent::operator+);
  define("sub", &Extent::operator-);
  define("mul", &Extent::operator*);
  define("floordiv", &Extent::operator/);
  define("mod", &Importer::remainder);
  module.def("least", [](const Extent& x, const Extent& y) { return to_size(Importer::minimum(x, y)); });
  module.def("greatest", [](const Extent& x, const Extent& y) { return to_size(Importer::maximum(x, y)); });
}

nb::tuple type_of(const Importer& importer, Importer::Term term) {
  nb::list shape;
  for (const Extent& extent : importer.shape(term)) shape.append(to_size(extent));
  return nb::make_tuple(name_of(importer.dtype(term)), nb::tuple(shape));
}

Importer::Term constant(Importer& importer, const std::string& dtype, const Array::Shape& shape,
                        const Bytes& bytes, const std::string& name, bool is_frozen) {
  return importer.constant(
      Array::view(dtype_named(dtype), shape, bytes.data(), std::make_shared<Bytes>(bytes)), name, is_frozen);
}

/// A string is the name of a dtype.
Attribute to_attribute(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::str>(value)) return dtype_named(nb::cast<std::string>(value));
  if (nb::isinstance<nb::sequence>(value)) return nb::cast<Extents>(value);
  return nb::cast<Extent>(value);
}

Importer::Term apply(Importer& importer, const std::string& name, const Importer::Terms& operands,
                     const std::map<std::string, nb::handle>& given) {
  Attributes attributes;
  for (const auto& [key, value] : given) attributes.emplace(key, to_attribute(value));
  return importer.apply(name, operands, attributes);
}

/// Each row of `ranges` is an address and a number of bytes.
nb::tuple fingerprint_of(const nb::ndarray<const std::int64_t, nb::shape<-1, 2>, nb::device::cpu>& ranges,
                         const Model* helper) {
  std::vector<std::span<const std::byte>> spans(ranges.shape(0));
  for (std::size_t i = 0; i < spans.size(); ++i)
    spans[i] = {std::bit_cast<const std::byte*>(ranges(i, 0)), static_cast<std::size_t>(ranges(i, 1))};
  const auto [low, high] = without_gil([&] { return fingerprint(spans, helper); });
  return nb::make_tuple(low, high);
}

/// The command words an exception as any other fault, with no traceback.
int command(const std::vector<nb::bytes>& arguments, const Readers& readers) {
  Readers guarded;
  for (const auto& [extension, reader] : readers) {
    guarded[extension] = [&reader](const std::filesystem::path& path) {
      const nb::gil_scoped_acquire held;
      try {
        return reader(path);
      } catch (const nb::python_error& error) {
        throw Error(nb::str(error.value()).c_str());
      }
    };
  }
  std::vector<const char*> strings;
  strings.reserve(arguments.size());
  for (const nb::bytes& argument : arguments) strings.push_back(argument.c_str());
  return without_gil([&] { return run_command(static_cast<int>(strings.size()), strings.data(), guarded); });
}

}  // namespace

void bind_importer(nb::module_& module) {
  bind_dim(module);
  nb::class_<Importer>(module, "Importer")
      .def(nb::init())
      .def("type_of", &type_of)
      .def("set_origin", &Importer::set_origin)
      .def("input", [](Importer& importer, const std::string& name, const std::string& dtype,
                       const Extents& shape) { return importer.input(name, dtype_named(dtype), shape); })
      .def("constant", &constant)
      .def("real", [](Importer& importer, double value,
                      const std::string& dtype) { return importer.scalar(value, dtype_named(dtype)); })
      .def("integer", [](Importer& importer, const Extent& value,
                         const std::string& dtype) { return importer.scalar(value, dtype_named(dtype)); })
      .def("apply", &apply)
      .def("lower", &Importer::lower)
      .def("read", [](Importer& importer, Importer::Term scalar, std::int64_t low,
                      std::int64_t high) { return to_size(importer.read(scalar, low, high)); })
      .def("require_equal", &Importer::require_equal)
      .def("require_at_most", &Importer::require_at_most)
      .def("branch", &Importer::branch)
      .def("loop", &Importer::loop)
      .def("pull_back", &Importer::pull_back)
      .def("finish", &Importer::finish);
  module.def("fingerprint", &fingerprint_of, nb::arg("ranges"), nb::arg("helper").none());
  module.def("command", &command);
}

}  // namespace ingot::python
