// A beam search along the units. A candidate gives each unit so far a site, and pays for a cut wherever that
// changes. What counts is the time of the busiest site, which bounds the throughput, and a share of the time
// of all, which is the latency. Candidates are ranked as if the remaining work could be poured over the sites
// at no cost. That rank alone would fill the beam with near twins, so it keeps one of those that load the
// sites alike.
#include "transform/partition/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "support/stopping.hpp"

namespace ingot::partition {
namespace {

/// A second site earns its part if it saves the busiest a quarter of the time that it adds to a run.
constexpr double latency_weight = 0.25;
/// Of the pass over memory that a kernel takes when it is cut from its producer.
constexpr double unfused_bytes_per_second = 5e9;
constexpr double never = std::numeric_limits<double>::infinity();

struct Burden {
  double seconds = 0;
  /// Its weights, and what its parts keep for their borders.
  std::int64_t held_bytes = 0;
  std::int64_t working_bytes = 0;

  std::int64_t bytes() const { return held_bytes + working_bytes; }
};

/// The start of a stretch of units on one site. Candidates share the stretches that they have in common.
struct Stretch {
  std::size_t first_unit;
  std::size_t site;
  std::optional<std::size_t> previous;
};

struct Candidate {
  std::vector<Burden> burdens;
  /// Its last stretch, which is in `Search::stretches_` only once another follows.
  std::optional<Stretch> last{};
  double rank = 0;
};

/// What the units from some point on ask for.
struct Remainder {
  /// Each at the site that is quickest for it.
  double seconds = 0;
  std::int64_t weight_bytes = 0;
  /// For each site, that of the units which no other site takes.
  std::vector<Burden> bound;
};

class Search {
 public:
  /// A site stands for so many `copies` of itself, which share its runs. One of none takes no unit.
  Search(std::span<const UnitCosts> costs, std::span<const Site> sites, std::vector<double> copies)
      : costs_(costs), sites_(sites), copies_(std::move(copies)), remainders_(costs.size() + 1) {
    remainders_.back().bound.resize(sites.size());
    for (std::size_t unit = costs.size(); unit-- > 0;)
      remainders_[unit] = with_unit(remainders_[unit + 1], unit);
    for (std::size_t site = 0; site < sites.size(); ++site) paces_.push_back(pace_of(site));
  }

  /// With its rank.
  std::optional<std::pair<double, Assignment>> run() {
    // A long function gets a narrow beam, so that the time stays linear in its length.
    const std::size_t width =
        std::clamp<std::size_t>(1'000'000 / (1 + (costs_.size() * sites_.size())), 8, 256);
    std::vector<Candidate> beam{{std::vector<Burden>(sites_.size())}};
    for (std::size_t unit = 0; unit < costs_.size() && !beam.empty(); ++unit) {
      check_stop();
      std::vector<Candidate> next;
      for (const Candidate& candidate : beam) {
        for (std::size_t site = 0; site < sites_.size(); ++site) {
          if (auto extended = extend(candidate, unit, site)) next.push_back(std::move(*extended));
        }
      }
      beam = thin_out(std::move(next), width);
    }
    if (beam.empty()) return std::nullopt;
    return std::pair(beam.front().rank, assignment_of(beam.front()));
  }

 private:
  const Offer* offer(std::size_t unit, std::size_t site) const {
    const std::optional<Offer>& found = costs_[unit].offers[site];
    return found && copies_[site] > 0 ? &*found : nullptr;
  }

  Remainder with_unit(Remainder rest, std::size_t unit) const {
    Offer least{never, std::numeric_limits<std::int64_t>::max()};
    std::vector<std::size_t> takers;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      const Offer* each = offer(unit, site);
      if (each == nullptr) continue;
      takers.push_back(site);
      least = {std::min(least.seconds, each->seconds), std::min(least.weight_bytes, each->weight_bytes)};
    }
    invariant(!takers.empty(), "a unit has no site");
    rest.seconds += least.seconds;
    rest.weight_bytes += least.weight_bytes;
    if (takers.size() > 1) return rest;
    rest.bound[takers[0]].seconds += least.seconds;
    rest.bound[takers[0]].held_bytes += least.weight_bytes;
    return rest;
  }

  /// How much of the quickest sites' time one second of this one's saves.
  double pace_of(std::size_t site) const {
    double own = 0;
    double quickest = 0;
    for (std::size_t unit = 0; unit < costs_.size(); ++unit) {
      if (offer(unit, site) == nullptr) continue;
      own += offer(unit, site)->seconds;
      quickest += remainders_[unit].seconds - remainders_[unit + 1].seconds;
    }
    return own > 0 ? quickest / own : 0;
  }

  std::optional<Candidate> extend(const Candidate& from, std::size_t unit, std::size_t site) {
    if (offer(unit, site) == nullptr) return std::nullopt;
    const UnitCosts& costs = costs_[unit];
    Candidate next = from;
    Burden& burden = next.burdens[site];
    burden.seconds += offer(unit, site)->seconds;
    burden.held_bytes += offer(unit, site)->weight_bytes;
    burden.working_bytes = std::max(burden.working_bytes, costs.working_bytes);
    if (!from.last) {
      next.last = {unit, site, std::nullopt};
    } else if (from.last->site != site) {
      for (const std::size_t side : {from.last->site, site}) {
        next.burdens[side].seconds += sites_[side].transfer_seconds(costs.crossing_bytes);
        if (sites_[side].stages_borders) next.burdens[side].held_bytes += 2 * costs.crossing_bytes;
      }
      if (costs.fuses_backward)
        burden.seconds += static_cast<double>(costs.crossing_bytes) / unfused_bytes_per_second;
      stretches_.push_back(*from.last);
      next.last = {unit, site, stretches_.size() - 1};
    }
    if (!can_fit(next, remainders_[unit + 1])) return std::nullopt;
    next.rank = rank_of(next, remainders_[unit + 1]);
    return next;
  }

  bool can_fit(const Candidate& candidate, const Remainder& rest) const {
    double room = 0;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      if (copies_[site] == 0) continue;
      const std::optional<std::int64_t> memory = sites_[site].memory;
      const double free = memory ? static_cast<double>(*memory - candidate.burdens[site].bytes()) : never;
      if (free < static_cast<double>(rest.bound[site].held_bytes)) return false;
      room += free;
    }
    return room >= static_cast<double>(rest.weight_bytes);
  }

  double rank_of(const Candidate& candidate, const Remainder& rest) const {
    double busiest = 0;
    double total = rest.seconds;
    double work = rest.seconds;
    double pace = 0;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      if (copies_[site] == 0) continue;
      const double seconds = candidate.burdens[site].seconds;
      busiest = std::max(busiest, (seconds + rest.bound[site].seconds) / copies_[site]);
      total += seconds;
      work += seconds * paces_[site];
      pace += paces_[site] * copies_[site];
    }
    return std::max(busiest, pace > 0 ? work / pace : 0) + (latency_weight * total);
  }

  /// The best, in order, of candidates that differ by a fiftieth in some site's time or memory.
  std::vector<Candidate> thin_out(std::vector<Candidate> candidates, std::size_t width) const {
    constexpr double steps = 50;
    std::ranges::sort(candidates, {}, &Candidate::rank);
    std::set<std::vector<double>> seen;
    std::vector<Candidate> kept;
    for (Candidate& candidate : candidates) {
      std::vector<double> outline{static_cast<double>(candidate.last->site)};
      for (std::size_t site = 0; site < sites_.size(); ++site) {
        const Burden& burden = candidate.burdens[site];
        outline.push_back(std::floor(steps * burden.seconds / (remainders_[0].seconds + 1e-12)));
        if (const auto memory = sites_[site].memory)
          outline.push_back(
              std::floor(steps * static_cast<double>(burden.bytes()) / static_cast<double>(*memory + 1)));
      }
      if (seen.insert(std::move(outline)).second) kept.push_back(std::move(candidate));
      if (kept.size() == width) break;
    }
    return kept;
  }

  Assignment assignment_of(const Candidate& candidate) const {
    Assignment result{std::vector<std::size_t>(costs_.size()),
                      mapped(candidate.burdens, [](const Burden& burden) { return burden.bytes(); })};
    std::size_t end = costs_.size();
    for (std::optional<Stretch> stretch = candidate.last; stretch;) {
      for (; end > stretch->first_unit; --end) result.sites[end - 1] = stretch->site;
      stretch = stretch->previous ? std::optional(stretches_[*stretch->previous]) : std::nullopt;
    }
    return result;
  }

  std::span<const UnitCosts> costs_;
  std::span<const Site> sites_;
  std::vector<double> copies_;
  /// From each unit on.
  std::vector<Remainder> remainders_;
  std::vector<double> paces_;
  std::vector<Stretch> stretches_;
};

/// Lets the site with the least memory stand for all those of its kind that are offered the same units.
std::vector<double> copies_of(std::span<const UnitCosts> costs, std::span<const Site> sites) {
  const auto are_alike = [&](std::size_t one, std::size_t other) {
    return sites[one].kind == sites[other].kind && std::ranges::all_of(costs, [&](const UnitCosts& unit) {
             return unit.offers[one].has_value() == unit.offers[other].has_value();
           });
  };
  const auto memory = [&](std::size_t site) {
    return std::pair(sites[site].memory.value_or(std::numeric_limits<std::int64_t>::max()), site);
  };
  std::vector<double> copies(sites.size());
  for (std::size_t site = 0; site < sites.size(); ++site) {
    std::size_t least = site;
    for (std::size_t other = 0; other < sites.size(); ++other) {
      if (memory(other) < memory(least) && are_alike(site, other)) least = other;
    }
    ++copies[least];
  }
  return copies;
}

}  // namespace

std::optional<Assignment> assign(std::span<const UnitCosts> costs, std::span<const Site> sites) {
  const std::vector<double> shared = copies_of(costs, sites);
  const std::vector<double> apart(sites.size(), 1);
  auto best = Search(costs, sites, shared).run();
  if (shared != apart) {
    auto rival = Search(costs, sites, apart).run();
    if (rival && (!best || rival->first < best->first)) best = std::move(rival);
  }
  return best ? std::optional(std::move(best->second)) : std::nullopt;
}

}  // namespace ingot::partition
