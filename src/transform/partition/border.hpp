// What passes between pieces, and the function that one piece becomes.
#pragma once

#include <variant>

#include "ingot/layout.hpp"
#include "transform/partition/units.hpp"

namespace ingot::partition {

/// A tensor in one of the forms in which it may travel.
struct Parcel {
  graph::Value* value;
  Layout layout{};
  /// A function's inputs cannot have dims that are expressions, so such a tensor goes as a vector.
  bool is_flat = false;

  bool operator==(const Parcel&) const = default;
};

/// A parcel or a symbol. A symbol of the inputs travels as an empty `u8[0, symbol]`, and any other as an i64.
using Cargo = std::variant<Parcel, Dim>;

struct Border {
  std::vector<Cargo> imports;
  std::vector<Cargo> exports;
};

/// A function that does `nodes`, with copies of the floating nodes that they use. If it `is_general`, it
/// packs and unpacks its cargo and checks requirements; otherwise layouts are left to its back end.
graph::Function extract(const Units& units, const Nodes& nodes, const Border& border, bool is_general);

}  // namespace ingot::partition
