#include "importer.hpp"

#include <nanobind/ndarray.h>

#include <bit>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "api/importer.hpp"
#include "terms.hpp"

namespace ingot::python {
namespace {

/// Each row of `ranges` is an address and a number of bytes.
nb::tuple fingerprint_of(const nb::ndarray<const std::int64_t, nb::shape<-1, 2>, nb::device::cpu>& ranges,
                         const Model* helper) {
  std::vector<std::span<const std::byte>> spans(ranges.shape(0));
  for (std::size_t i = 0; i < spans.size(); ++i)
    spans[i] = {std::bit_cast<const std::byte*>(ranges(i, 0)), static_cast<std::size_t>(ranges(i, 1))};
  const auto [low, high] = without_gil([&] { return fingerprint(spans, helper); });
  return nb::make_tuple(low, high);
}

/// Returns the heap's free pages to the system. glibc would keep those that lie below a block in use.
void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

void bind_importer(nb::module_& module) {
  nb::class_<OwnedTerm> term = bind_builder(module);
  bind_lowerings(module, term);
  module.def("fingerprint", &fingerprint_of, nb::arg("ranges"), nb::arg("helper").none());
  module.def("trim_heap", &trim_heap, WithoutGil());
}

}  // namespace ingot::python
