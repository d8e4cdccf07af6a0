// Copies arrays, within one memory or between the host and a device.
#include <bit>
#include <cstring>

#include "api/internals.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/devices/device_pool.hpp"

namespace ingot {
namespace {

using runtime::Address;

Address address_of(const Array& array) { return std::bit_cast<Address>(Internals::data_of(array)); }
std::size_t bytes_in(const Array& array) { return array.size() * size_of(array.dtype()); }

/// Returns an uninitialized array.
Array allocate_at(DType dtype, const Array::Shape& shape, Place place) {
  if (place.is_host()) return api::allocate(dtype, shape);
  const std::size_t bytes = bytes_in(Internals::wrap(dtype, shape, nullptr, place));
  return Internals::wrap(dtype, shape, runtime::allocate_block(runtime::memory_of(place), bytes), place);
}

}  // namespace

Array v1::Array::to(Place place) const {
  if (place == place_ || (place.is_host() && place_.is_host())) return *this;
  if (!place.is_host() && !place_.is_host()) return to({}).to(place);
  Array copy = allocate_at(dtype_, shape_, place);
  const auto space = runtime::memory_of(place.is_host() ? place_ : place);
  if (place.is_host()) {
    space->download({api::writable(copy), bytes_in(copy)}, address_of(*this));
  } else {
    space->upload(address_of(copy), bytes());
  }
  space->wait_for_queue();
  return copy;
}

Place api::device_among(std::span<const Array> arrays) {
  const auto found = std::ranges::find_if_not(arrays, &Place::is_host, &Array::place);
  return found != arrays.end() ? found->place() : Place{};
}

Array api::with_extent(const Array& array, std::size_t axis, std::int64_t length, std::int64_t extent) {
  Array::Shape shape = array.shape();
  shape[axis] = extent;
  Array copy = allocate_at(array.dtype(), shape, array.place());
  if (array.size() == 0 || length == 0) return copy;

  const auto rows = static_cast<std::size_t>(product(to_shape(part(shape, 0, axis))).value());
  const std::size_t from_pitch = bytes_in(array) / rows;
  const std::size_t to_pitch = bytes_in(copy) / rows;
  const std::size_t used = to_pitch / extent * length;
  if (array.place().is_host()) {
    for (std::size_t row = 0; row < rows; ++row)
      std::memcpy(writable(copy) + (to_pitch * row), &array.bytes()[from_pitch * row], used);
    return copy;
  }
  const auto space = runtime::memory_of(array.place());
  for (std::size_t row = 0; row < rows; ++row)
    space->copy(address_of(copy) + (to_pitch * row), address_of(array) + (from_pitch * row), used);
  space->wait_for_queue();
  return copy;
}

}  // namespace ingot
