// What the Python package needs to import models, and to notice a write to memory that it has compiled as a
// constant. This header is not installed, and is not a stable interface.
#pragma once

#include <array>

#include "ingot/model.hpp"
#include "ir/ops/control.hpp"

namespace ingot::inline v1 {

/// A builder of Graph IR that owns the function that it builds. The package binds it together with the
/// operators and the lowerings (python/native/builder.cpp).
class Importer : public graph::Builder {
 public:
  explicit Importer(std::unique_ptr<graph::Function> owned = std::make_unique<graph::Function>());

  /// Shares the array's memory. The constant is a weight if it has a name.
  graph::Term constant(const Array& array, const std::string& name, bool is_frozen);
  graph::Term real(double value, DType dtype);
  /// Moves the function into a program. No term may be used afterwards.
  Program finish(const std::vector<std::string>& names, const graph::Terms& outputs);

  std::unique_ptr<graph::Function> function;
  ops::FreshSymbols symbols{*function};
};

/// Returns the 128-bit XXH3 hash of every byte of the ranges, which does not depend on the number of threads.
/// If `helper` is not null, that model's threads share the work.
std::array<std::uint64_t, 2> fingerprint(std::span<const std::span<const std::byte>> ranges,
                                         const Model* helper);

}  // namespace ingot::inline v1
