#include "images.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace ingot::python {

void bind_images(nb::module_& module) {
  // The array `like` gives the dtype.
  module.def("read_image", [](const std::filesystem::path& path, const decltype(Port::shape)& shape,
                              nb::handle like, const std::vector<double>& mean,
                              const std::vector<double>& deviation, const std::string& fit, double fill) {
    import_numpy();
    Port input{.name = "image", .shape = shape};
    nb::object keeper;
    input.dtype = from_python(like, input, keeper).dtype();
    return to_numpy(without_gil([&] { return read_image(path, input, {mean, deviation, fit, fill}); }));
  });
}

}  // namespace ingot::python
