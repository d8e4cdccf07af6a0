// A unit joins the latest piece of its site, unless it needs something of a piece that is later still; then
// it starts one. So wires lead only forward, and there is no cycle. A general piece gives a tensor in
// whatever form is asked for, and takes it in any. Only where neither side is general does a third piece
// convert it.
#include "transform/partition/cut.hpp"

#include <algorithm>

#include "transform/partition/layouts.hpp"

namespace ingot::partition {
namespace {

class Cutter {
 public:
  Cutter(const Units& units, std::span<const Site> sites)
      : units_(units),
        sites_(sites),
        input_symbols_(units.function().input_symbols()),
        latest_(sites.size()) {}

  Cut cut(const std::vector<std::size_t>& assignment) && {
    for (std::size_t unit = 0; unit < units_.size(); ++unit) place(units_[unit], assignment[unit]);
    const auto outputs = mapped(units_.function().body->results(), [&](graph::Value* value) {
      const Supply supply = supply_of(Parcel{value});
      return supply.piece ? supply : convert(Parcel{value});
    });
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
      if (is_general(piece)) import_symbols(piece);
    }

    // Only now is it known how many exports each piece has.
    first_wires_ = {units_.function().input_names.size() + input_symbols_.size()};
    for (const Piece& piece : pieces_)
      first_wires_.push_back(first_wires_.back() + piece.border.exports.size());
    const auto wire = [&](const Supply& supply) { return wire_of(supply); };
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece)
      pieces_[piece].wires = mapped(supplies_[piece], wire);
    std::vector<std::size_t> output_wires = mapped(outputs, wire);
    return {std::move(pieces_), std::move(output_wires)};
  }

 private:
  /// Cargo, and the piece that can give it. Without one, the caller does.
  struct Supply {
    std::optional<std::size_t> piece;
    Cargo cargo;
  };

  bool is_general(std::size_t piece) const { return sites_[pieces_[piece].site].is_general; }

  Parcel parcel_for(const Site& site, graph::Value* value) const {
    if (!site.is_general) return {value, normalized(site.layout(value), value->type(), site.name)};
    const auto is_plain = [&](const Dim& dim) { return dim.is_constant() || contains(input_symbols_, dim); };
    return {value, {}, !std::ranges::all_of(value->shape(), is_plain)};
  }

  /// A value in the form in which it is to be had without a conversion: as `wanted`, if its maker is general.
  Supply as_made(const Parcel& wanted) const {
    const std::optional<std::size_t> unit = units_.maker_of(wanted.value);
    if (!unit) return {std::nullopt, Parcel{wanted.value}};
    const std::size_t piece = piece_of_[*unit];
    return {piece, is_general(piece) ? wanted : parcel_for(sites_[pieces_[piece].site], wanted.value)};
  }

  /// In exactly that form.
  Supply supply_of(const Parcel& wanted) {
    const Supply made = as_made(wanted);
    return made.cargo == Cargo(wanted) ? offered(made) : convert(wanted);
  }

  Supply convert(const Parcel& wanted) {
    for (const Supply& earlier : conversions_) {
      if (earlier.cargo == Cargo(wanted)) return earlier;
    }
    // A site that reads the host's memory is best.
    const auto site = std::ranges::min_element(
        sites_, {}, [](const Site& each) { return std::pair(!each.is_general, each.stages_borders); });
    if (!site->is_general)
      fail("none of the devices can copy a {} or change its layout; add a cpu to them", wanted.value->type());
    const Supply made = as_made(wanted);
    const std::size_t piece = piece_for(site - sites_.begin(), {made});
    take(piece, made);
    return conversions_.emplace_back(offered({piece, wanted}));
  }

  void place(const Unit& unit, std::size_t site) {
    std::vector<Supply> supplies;
    for (graph::Value* value : unit.needs.values) {
      const Parcel wanted = parcel_for(sites_[site], value);
      const Supply made = as_made(wanted);
      supplies.push_back(sites_[site].is_general || made.cargo == Cargo(wanted) ? made : convert(wanted));
    }
    for (const Dim& symbol : unit.needs.symbols)
      supplies.push_back({piece_of_[units_.maker_of(symbol)], symbol});
    const std::size_t piece = piece_for(site, supplies);
    for (const Supply& supply : supplies) take(piece, supply);
    pieces_[piece].nodes = joined(std::move(pieces_[piece].nodes), unit.nodes);
    piece_of_.push_back(piece);
  }

  std::size_t piece_for(std::size_t site, const std::vector<Supply>& supplies) {
    std::optional<std::size_t>& latest = latest_[site];
    if (!latest ||
        std::ranges::any_of(supplies, [&](const Supply& supply) { return supply.piece > latest; })) {
      latest = pieces_.size();
      pieces_.push_back({site});
      supplies_.emplace_back();
    }
    return *latest;
  }

  /// Sees that its piece exports it.
  Supply offered(const Supply& supply) {
    if (!supply.piece) return supply;
    std::vector<Cargo>& exports = pieces_[*supply.piece].border.exports;
    if (!contains(exports, supply.cargo)) exports.push_back(supply.cargo);
    return supply;
  }

  void take(std::size_t piece, const Supply& supply) {
    std::vector<Cargo>& imports = pieces_[piece].border.imports;
    if (supply.piece == piece || contains(imports, supply.cargo)) return;
    imports.push_back(supply.cargo);
    supplies_[piece].push_back(offered(supply));
  }

  /// Those of the inputs' symbols that the shapes of its parcels do not tell.
  void import_symbols(std::size_t piece) {
    Shape told;
    for (const Cargo& cargo : pieces_[piece].border.imports) {
      const auto* parcel = std::get_if<Parcel>(&cargo);
      if (parcel != nullptr && !parcel->is_flat) told = joined(std::move(told), parcel->value->shape());
    }
    for (const Dim& symbol : input_symbols_) {
      if (!contains(told, symbol)) take(piece, {std::nullopt, symbol});
    }
  }

  std::size_t wire_of(const Supply& supply) const {
    const auto position = [](const auto& items, const auto& item) -> std::size_t {
      return std::ranges::find(items, item) - items.begin();
    };
    if (supply.piece)
      return first_wires_[*supply.piece] + position(pieces_[*supply.piece].border.exports, supply.cargo);
    const std::vector<graph::Value*> inputs = units_.function().body->arguments();
    const auto* parcel = std::get_if<Parcel>(&supply.cargo);
    return parcel != nullptr ? position(inputs, parcel->value)
                             : inputs.size() + position(input_symbols_, std::get<Dim>(supply.cargo));
  }

  const Units& units_;
  std::span<const Site> sites_;
  std::vector<Dim> input_symbols_;

  std::vector<Piece> pieces_;
  /// For each piece, those of its imports.
  std::vector<std::vector<Supply>> supplies_;
  std::vector<Supply> conversions_;
  /// Of each unit that is placed.
  std::vector<std::size_t> piece_of_;
  /// The last piece of each site.
  std::vector<std::optional<std::size_t>> latest_;
  std::vector<std::size_t> first_wires_;
};

}  // namespace

Cut cut(const Units& units, const std::vector<std::size_t>& assignment, std::span<const Site> sites) {
  return Cutter(units, sites).cut(assignment);
}

}  // namespace ingot::partition
