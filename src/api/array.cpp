// Implements `Array`, and converts between it and the compiler's `Tensor`.
#include <algorithm>
#include <cstdlib>

#include "api/internals.hpp"
#include "runtime/abi.hpp"
#include "runtime/devices/device_pool.hpp"
#include "runtime/errors.hpp"
#include "runtime/signature.hpp"
#include "runtime/system/memory.hpp"

namespace ingot {
namespace {

std::size_t bytes_of(DType dtype, std::span<const std::int64_t> shape) {
  const auto bytes = runtime::size_in_bytes(dtype, shape);
  if (!bytes) fail("an array cannot have the shape {}", runtime::describe(shape));
  return *bytes;
}

/// Maps huge pages for an array.
runtime::Mapping map_pages(std::size_t bytes) try {
  return runtime::Mapping::anonymous(0, bytes);
} catch (const runtime::MemoryError&) {
  fail("out of memory: cannot allocate {} bytes for an array", bytes);
}

bool is_aligned(const void* data, DType dtype) {
  return reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0;
}

}  // namespace

inline namespace v1 {

std::string name_of(DType dtype) { return runtime::describe(dtype); }

Array::Array(DType dtype, Shape shape, std::shared_ptr<const std::byte> data, Place place)
    : dtype_(dtype),
      place_(place.is_host() ? Place{} : place),
      shape_(std::move(shape)),
      size_(bytes_of(dtype, shape_) / size_of(dtype)),
      data_(std::move(data)) {}

Array Array::copy(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  if (bytes.size() != bytes_of(dtype, shape)) {
    fail("{} values do not fill the shape {}", bytes.size() / size_of(dtype), runtime::describe(shape));
  }
  Array array = api::allocate(dtype, shape);
  std::ranges::copy(bytes, api::writable(array));
  return array;
}

Array Array::view(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner,
                  Place place) {
  if (place.kind == Place::Kind::opencl) fail("OpenCL's memory has no addresses to view; use `Array::to`");
  Array array(dtype, std::move(shape), {owner, static_cast<const std::byte*>(data)}, place);
  if (array.size() > 0 && (data == nullptr || !is_aligned(data, dtype))) {
    fail("the data of a {} array is null or not aligned to its elements", name_of(dtype));
  }
  return array;
}

const void* Array::address() const {
  runtime::mark_as_exported(data_);
  return data_.get();
}

std::span<const std::byte> Array::bytes() const {
  if (!place_.is_host())
    fail("an array on {} is read by the host; copy it with `to`", runtime::describe(place_));
  return {data_.get(), size_ * size_of(dtype_)};
}

bool Array::has_floats() const { return is_float(dtype_); }
std::vector<double> Array::reals() const { return Internals::unwrap(*this).reals(); }

std::vector<std::int64_t> Array::integers() const {
  if (has_floats()) fail("an array of {} is read as integers", name_of(dtype_));
  return Internals::unwrap(*this).integers();
}

const void* Array::data_as(DType dtype) const {
  if (dtype != dtype_) fail("an array of {} is read as {}", name_of(dtype_), name_of(dtype));
  return bytes().data();
}

Tensor Internals::unwrap(const Array& array) {
  return {array.dtype_, array.shape_, array.place_.is_host() ? array.data_ : array.to({}).data_};
}

Array Internals::wrap(DType dtype, std::span<const std::int64_t> shape, std::shared_ptr<const std::byte> data,
                      Place place) {
  return {dtype, {shape.begin(), shape.end()}, std::move(data), place};
}

Array Internals::wrap(runtime::HostTensor tensor) {
  const auto owner = std::make_shared<const runtime::HostTensor>(std::move(tensor));
  return wrap(owner->view().dtype, owner->shape(), {owner, owner->bytes().data()}, {});
}

Array Internals::wrap(const Tensor& tensor) {
  if (!tensor.is_dense() || !is_aligned(tensor.data(), tensor.dtype())) return api::own_copy(tensor);
  return {tensor.dtype(), tensor.shape(), tensor.storage()};
}

}  // namespace v1

Array api::allocate(DType dtype, std::span<const std::int64_t> shape) {
  const std::size_t bytes = bytes_of(dtype, shape);
  if (bytes >= runtime::never_reused_bytes) {
    const auto pages = std::make_shared<const runtime::Mapping>(map_pages(bytes));
    return Internals::wrap(dtype, shape, {pages, pages->bytes().data()}, {});
  }
  // malloc with room to align is several times quicker than aligned_alloc, and this is on the path of a run.
  std::size_t room = bytes + abi::alignment;
  const std::shared_ptr<void> block(std::malloc(room), std::free);
  if (!block) fail("out of memory: cannot allocate {} bytes for an array", bytes);
  void* memory = block.get();
  std::align(abi::alignment, bytes, memory, room);
  return Internals::wrap(dtype, shape, {block, static_cast<const std::byte*>(memory)}, {});
}

}  // namespace ingot
