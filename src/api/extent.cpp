// Implements `Extent`, the public face of the symbolic `Dim`.
#include "api/internals.hpp"

namespace ingot::inline v1 {

Extent Internals::wrap(const Dim& dim) {
  return Extent(std::make_shared<const Extent::State>(Extent::State{dim}));
}

Shape Internals::unwrap(const Extents& extents) {
  return mapped(extents, [](const Extent& extent) { return unwrap(extent); });
}

Extent::Extent(const std::string& symbol) : Extent(Internals::wrap(Dim::symbol(symbol))) {}
Extent Extent::from_number(std::int64_t number) { return Internals::wrap(Dim(number)); }

std::optional<std::int64_t> Extent::number() const { return state_->dim.constant(); }
std::string Extent::text() const { return to_string(state_->dim); }

Extent Extent::operator+(const Extent& other) const {
  return Internals::wrap(state_->dim + other.state_->dim);
}
Extent Extent::operator-(const Extent& other) const {
  return Internals::wrap(state_->dim - other.state_->dim);
}
Extent Extent::operator*(const Extent& other) const {
  return Internals::wrap(state_->dim * other.state_->dim);
}

Extent Extent::operator/(const Extent& other) const {
  if (other.number() == 0) fail("the dim {} is divided by 0", text());
  return Internals::wrap(state_->dim / other.state_->dim);
}

}  // namespace ingot::inline v1
