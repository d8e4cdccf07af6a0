#include "runtime/stretching.hpp"

#include <algorithm>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

/// Returns a copy of `input` in which its single row along `axis` is repeated `extent` times.
HostTensor repeat_along(const Input& input, std::size_t axis, std::int64_t extent) {
  std::vector<std::int64_t> shape(input.shape.begin(), input.shape.end());
  shape[axis] = extent;
  const std::optional<std::int64_t> bytes = size_in_bytes(input.dtype, shape);
  if (!bytes) throw MemoryError(concat("the size of an input of shape ", describe(shape), " overflows"));
  HostTensor copy(input.dtype, shape, static_cast<std::size_t>(*bytes));

  const std::int64_t row_bytes = size_in_bytes(input.dtype, input.shape.subspan(axis)).value_or(0);
  const auto* source = static_cast<const std::byte*>(input.data);
  for (std::int64_t row = 0; row * row_bytes < *bytes; ++row)
    std::copy_n(source + row / extent * row_bytes, row_bytes, copy.bytes().data() + row * row_bytes);
  return copy;
}

}  // namespace

StretchedInputs::StretchedInputs(const Signature& signature, std::span<const Input> inputs,
                                 std::span<const std::int64_t> dims)
    : given_(inputs) {
  for (const auto& [index, axis] : signature.stretchable) {
    const Port& port = signature.inputs[index];
    const std::int64_t extent = dims[std::get<SymbolIndex>(port.dims[axis]).value];
    const Input input = this->inputs()[index];
    if (input.shape[axis] == extent) continue;
    if (!input.place.is_host()) {
      throw ArgumentError(concat("input \"", port.name, "\" is on ", describe(input.place), " and has shape ",
                                 describe(input.shape), "; only an input on the host is broadcast along ",
                                 describe(signature, port.dims[axis])));
    }
    if (copies_.empty()) stretched_.assign(inputs.begin(), inputs.end());
    stretched_[index] = copies_.emplace_back(repeat_along(input, axis, extent)).view();
  }
}

}  // namespace ingot::runtime
