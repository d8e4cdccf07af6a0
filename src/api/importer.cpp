#include "api/importer.hpp"

#include "api/internals.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::inline v1 {

Importer::Importer(std::unique_ptr<graph::Function> owned)
    : graph::Builder(*owned->body), function(std::move(owned)) {}

graph::Term Importer::constant(const Array& array, const std::string& name, bool is_frozen) {
  return add(
      ops::Constant(Internals::unwrap(array), name, is_frozen ? ops::role::frozen : ops::role::parameter));
}

graph::Term Importer::real(double value, DType dtype) {
  return ops::constant(*this, Tensor::of_reals(dtype, {}, {value}));
}

Program Importer::finish(const std::vector<std::string>& names, const graph::Terms& outputs) {
  function->output_names = names;
  yield(outputs);
  return api::finish(*function);
}

}  // namespace ingot::inline v1
