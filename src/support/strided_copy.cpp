// `Tensor::copy_to`, a cache-blocked strided copy. Weights are transposed and packed by this one copy, so it
// has to run near memory speed. Adjacent axes that are contiguous in the source are merged. The rest is
// copied one 2-D plane at a time. A plane spans the destination's innermost axis and, of the other axes, the
// one with the smallest source stride.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "support/tensor.hpp"

namespace ingot {
namespace {

/// An axis, with its strides in bytes in the source (`from`) and in the destination (`to`).
struct Axis {
  std::int64_t extent = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

template <std::int64_t Bytes>
void copy_plane(std::byte* destination, const std::byte* source, Axis rows, Axis columns) {
  if (columns.from == Bytes) {
    for (std::int64_t row = 0; row < rows.extent; ++row) {
      std::memcpy(destination + (row * rows.to), source + (row * rows.from), columns.extent * Bytes);
    }
    return;
  }
  constexpr std::int64_t block = 16;
  for (std::int64_t top = 0; top < rows.extent; top += block) {
    const std::int64_t bottom = std::min(top + block, rows.extent);
    for (std::int64_t column = 0; column < columns.extent; ++column) {
      for (std::int64_t row = top; row < bottom; ++row) {
        std::memcpy(destination + (row * rows.to) + (column * Bytes),
                    source + (row * rows.from) + (column * columns.from), Bytes);
      }
    }
  }
}

using PlaneCopier = void (*)(std::byte*, const std::byte*, Axis, Axis);

PlaneCopier plane_copier(std::int64_t element_bytes) {
  switch (element_bytes) {
    case 1: return copy_plane<1>;
    case 2: return copy_plane<2>;
    case 4: return copy_plane<4>;
    case 8: return copy_plane<8>;
    default: broken("an element has an unexpected size");
  }
}

/// `axes` go from the innermost outwards, and the first two are the plane.
void copy_planes(std::byte* destination, const std::byte* source, std::span<const Axis> axes,
                 PlaneCopier copy) {
  if (axes.size() == 2) return copy(destination, source, axes[1], axes[0]);
  const Axis& outer = axes.back();
  for (std::int64_t i = 0; i < outer.extent; ++i) {
    copy_planes(destination + (i * outer.to), source + (i * outer.from), axes.first(axes.size() - 1), copy);
  }
}

}  // namespace

void Tensor::copy_to(std::byte* destination) const {
  const std::int64_t element_bytes = size_of(dtype_);
  std::vector<Axis> axes;
  std::int64_t dense_stride = element_bytes;
  for (std::size_t i = shape_.size(); i-- > 0; dense_stride *= shape_[i]) {
    if (shape_[i] == 0) return;
    const Axis axis{shape_[i], strides_[i] * element_bytes, dense_stride};
    if (!axes.empty() && axis.from == axes.back().from * axes.back().extent) {
      axes.back().extent *= axis.extent;
    } else if (axis.extent != 1) {
      axes.push_back(axis);
    }
  }
  axes.resize(std::max<std::size_t>(axes.size(), 2));
  const auto nearest = std::min_element(axes.begin() + 1, axes.end(), [](const Axis& a, const Axis& b) {
    return std::abs(a.from) < std::abs(b.from);
  });
  std::rotate(axes.begin() + 1, nearest, nearest + 1);
  copy_planes(destination, data(), axes, plane_copier(element_bytes));
}

}  // namespace ingot
