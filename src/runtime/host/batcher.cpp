#include "runtime/host/batcher.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

std::string batch_name(const Signature& signature, const std::string& name) {
  if (name.empty()) {
    const bool has_dims = !signature.inputs.empty() && !signature.inputs[0].dims.empty();
    if (const auto* symbol = has_dims ? std::get_if<SymbolIndex>(&signature.inputs[0].dims[0]) : nullptr)
      return signature.symbols[symbol->value];
    throw ArgumentError("cannot batch: no symbolic dim leads the model's first input, and none is named");
  }
  if (std::ranges::count(signature.symbols, name) == 0)
    throw ArgumentError(concat("cannot batch along \"", name, "\": no input has that symbolic dim"));
  return name;
}

HostTensor allocate(DType dtype, std::span<const std::int64_t> shape) {
  const std::optional<std::int64_t> bytes = size_in_bytes(dtype, shape);
  if (!bytes) throw MemoryError(concat("the size of a batch of shape ", describe(shape), " overflows"));
  return {dtype, shape, static_cast<std::size_t>(*bytes)};
}

/// Returns an uninitialized tensor like `like`, but with `rows` rows along `axis`.
HostTensor with_rows(const HostTensor& like, std::size_t axis, std::int64_t rows) {
  std::vector<std::int64_t> shape(like.shape().begin(), like.shape().end());
  shape[axis] = rows;
  return allocate(like.view().dtype, shape);
}

/// Copies all of `part` to or from the rows of `whole` that begin at `first`.
template <bool is_to_whole>
void copy_rows(const HostTensor& part, const HostTensor& whole, std::size_t axis, std::int64_t first) {
  if (part.bytes().empty()) return;
  const auto outer = part.shape().first(axis);
  const std::int64_t spans = std::reduce(outer.begin(), outer.end(), std::int64_t{1}, std::multiplies());
  const std::int64_t span_bytes = std::ssize(part.bytes()) / spans;
  const std::int64_t row_bytes = span_bytes / part.shape()[axis];
  for (std::int64_t index = 0; index < spans; ++index) {
    std::byte* in_part = part.bytes().data() + index * span_bytes;
    std::byte* in_whole = whole.bytes().data() + (index * whole.shape()[axis] + first) * row_bytes;
    std::copy_n(is_to_whole ? in_part : in_whole, span_bytes, is_to_whole ? in_whole : in_part);
  }
}

}  // namespace

HostTensor copy_of(const Input& input) {
  HostTensor copy = allocate(input.dtype, input.shape);
  std::ranges::copy(bytes_of(input), copy.bytes().data());
  return copy;
}

Batcher::Batcher(const Signature& signature, const Batching& batching)
    : most_rows_(batching.rows), wait_seconds_(batching.wait_seconds) {
  if (most_rows_ < 1 || most_rows_ > abi::largest_dim)
    throw ArgumentError(concat("a batch has from 1 to ", abi::largest_dim, " rows, not ", most_rows_));
  if (!(wait_seconds_ >= 0)) throw ArgumentError("the wait for a batch must be 0 seconds or more");

  const std::string name = batch_name(signature, batching.dim);
  const auto is_batch = [&](const Extent& dim) { return describe(signature, dim) == name; };
  const auto axis_in = [&](const Port& port, std::string_view port_kind, std::int64_t least) {
    const std::int64_t count = std::ranges::count_if(port.dims, is_batch);
    if (count < least || count > 1) {
      throw ArgumentError(concat("cannot batch along \"", name, "\": ", port_kind, " \"", port.name, "\" is ",
                                 describe(signature, port), ", which ",
                                 count == 0 ? "lacks that dim" : "has that dim more than once"));
    }
    const auto axis = static_cast<std::size_t>(std::ranges::find_if(port.dims, is_batch) - port.dims.begin());
    return count == 0 ? std::nullopt : std::optional(axis);
  };
  for (const Port& port : signature.inputs) input_axes_.push_back(axis_in(port, "input", 0));
  for (const Port& port : signature.outputs) output_axes_.push_back(*axis_in(port, "output", 1));
}

std::optional<std::int64_t> Batcher::common_rows(const HostTensors& inputs) const {
  std::optional<std::int64_t> rows;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<std::size_t> axis = input_axes_[index];
    if (!axis) continue;
    const std::int64_t own = inputs[index].shape()[*axis];
    if (rows.value_or(own) != own) return std::nullopt;
    rows = own;
  }
  return rows;
}

std::int64_t Batcher::rows_of(const HostTensors& inputs) const {
  return common_rows(inputs).value_or(most_rows_);
}

std::string Batcher::batch_key(const HostTensors& inputs) const {
  if (!common_rows(inputs)) return "uneven";
  std::string key;
  const auto append_to_key = [&](std::span<const std::byte> bytes) {
    key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::span<const std::int64_t> shape = inputs[index].shape();
    const std::optional<std::size_t> axis = input_axes_[index];
    append_to_key(std::as_bytes(shape.first(axis.value_or(shape.size()))));
    append_to_key(axis ? std::as_bytes(shape.subspan(*axis + 1)) : inputs[index].bytes());
  }
  return key;
}

HostTensors Batcher::join(std::span<const HostTensors* const> requests) const {
  std::int64_t rows = 0;
  for (const HostTensors* request : requests) rows += rows_of(*request);
  HostTensors joined;
  for (const std::optional<std::size_t> axis : input_axes_) {
    const std::size_t index = joined.size();
    const HostTensor& like = (*requests.front())[index];
    joined.push_back(axis ? with_rows(like, *axis, rows) : copy_of(like.view()));
    if (!axis) continue;
    std::int64_t first = 0;
    for (const HostTensors* request : requests) {
      copy_rows<true>((*request)[index], joined.back(), *axis, first);
      first += rows_of(*request);
    }
  }
  return joined;
}

HostTensors Batcher::slice(const HostTensors& outputs, std::int64_t first, std::int64_t count) const {
  HostTensors slices;
  for (const std::size_t axis : output_axes_) {
    const HostTensor& whole = outputs[slices.size()];
    copy_rows<false>(slices.emplace_back(with_rows(whole, axis, count)), whole, axis, first);
  }
  return slices;
}

}  // namespace ingot::runtime
