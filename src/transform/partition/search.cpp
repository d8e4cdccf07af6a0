// Beam search over the units, in program order. A candidate assigns a device to each unit so far, and pays
// for a transfer wherever the device changes. The objective to minimize is
//
//   time of the busiest device + latency_weight * total time of all devices
//
// where the first term bounds throughput and the second is the latency. A partial candidate is scored
// optimistically, as if the remaining work could be divided freely among the devices. That score alone would
// fill the beam with near duplicates, so only the best of those with similar loads is kept.
#include "transform/partition/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "support/stopping.hpp"

namespace ingot::partition {
namespace {

/// Using another device pays off if it saves the busiest one a quarter of the time that it adds to a run.
constexpr double latency_weight = 0.25;
/// The bandwidth of the extra pass over memory that a node needs when a cut separates it from its producer.
constexpr double unfused_bytes_per_second = 5e9;
constexpr double unlimited = std::numeric_limits<double>::infinity();

struct DeviceLoad {
  double seconds = 0;
  /// The device's weights, and the staging buffers of its parts' inputs and outputs.
  std::int64_t held_bytes = 0;
  std::int64_t working_bytes = 0;

  std::int64_t bytes() const { return held_bytes + working_bytes; }
};

/// A range of consecutive units on one device. Segments form linked lists, so candidates share their common
/// prefixes.
struct Segment {
  std::size_t first_unit;
  std::size_t device;
  std::optional<std::size_t> previous;
};

struct Candidate {
  std::vector<DeviceLoad> loads;
  /// The last segment, which moves to `BeamSearch::segments_` only once another follows it.
  std::optional<Segment> last{};
  double score = 0;
};

/// Lower bounds on the needs of all units from some position on.
struct RemainingWork {
  /// The total time if each unit runs on its fastest device.
  double seconds = 0;
  std::int64_t weight_bytes = 0;
  /// Each device's load from the units that no other device can run.
  std::vector<DeviceLoad> exclusive;
};

class BeamSearch {
 public:
  /// Device `d` stands for `replicas[d]` identical devices, which take turns at the function's calls. A
  /// device with 0 replicas gets no units.
  BeamSearch(std::span<const UnitCosts> costs, std::span<const DeviceInfo> devices,
             std::vector<double> replicas)
      : costs_(costs), devices_(devices), replicas_(std::move(replicas)), remaining_(costs.size() + 1) {
    remaining_.back().exclusive.resize(devices.size());
    for (std::size_t unit = costs.size(); unit-- > 0;)
      remaining_[unit] = with_unit(remaining_[unit + 1], unit);
    for (std::size_t device = 0; device < devices.size(); ++device)
      speeds_.push_back(relative_speed_of(device));
  }

  /// Returns the best score and its assignment, or nothing if no assignment fits.
  std::optional<std::pair<double, Assignment>> run() {
    // A long function gets a narrow beam, so that the time stays linear in its length.
    const std::size_t width =
        std::clamp<std::size_t>(1'000'000 / (1 + (costs_.size() * devices_.size())), 8, 256);
    std::vector<Candidate> beam{{std::vector<DeviceLoad>(devices_.size())}};
    for (std::size_t unit = 0; unit < costs_.size() && !beam.empty(); ++unit) {
      check_stop();
      std::vector<Candidate> next;
      for (const Candidate& candidate : beam) {
        for (std::size_t device = 0; device < devices_.size(); ++device) {
          if (auto extended = extend(candidate, unit, device)) next.push_back(std::move(*extended));
        }
      }
      beam = prune(std::move(next), width);
    }
    if (beam.empty()) return std::nullopt;
    return std::pair(beam.front().score, assignment_of(beam.front()));
  }

 private:
  const DeviceCost* cost(std::size_t unit, std::size_t device) const {
    const std::optional<DeviceCost>& found = costs_[unit].by_device[device];
    return found && replicas_[device] > 0 ? &*found : nullptr;
  }

  RemainingWork with_unit(RemainingWork rest, std::size_t unit) const {
    DeviceCost least{unlimited, std::numeric_limits<std::int64_t>::max()};
    std::vector<std::size_t> capable_devices;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      const DeviceCost* each = cost(unit, device);
      if (each == nullptr) continue;
      capable_devices.push_back(device);
      least = {std::min(least.seconds, each->seconds), std::min(least.weight_bytes, each->weight_bytes)};
    }
    invariant(!capable_devices.empty(), "a unit has no device");
    rest.seconds += least.seconds;
    rest.weight_bytes += least.weight_bytes;
    if (capable_devices.size() > 1) return rest;
    rest.exclusive[capable_devices[0]].seconds += least.seconds;
    rest.exclusive[capable_devices[0]].held_bytes += least.weight_bytes;
    return rest;
  }

  /// Returns a device's speed, from 0 to 1, relative to running each of its units on the fastest device.
  double relative_speed_of(std::size_t device) const {
    double own = 0;
    double quickest = 0;
    for (std::size_t unit = 0; unit < costs_.size(); ++unit) {
      if (cost(unit, device) == nullptr) continue;
      own += cost(unit, device)->seconds;
      quickest += remaining_[unit].seconds - remaining_[unit + 1].seconds;
    }
    return own > 0 ? quickest / own : 0;
  }

  std::optional<Candidate> extend(const Candidate& from, std::size_t unit, std::size_t device) {
    if (cost(unit, device) == nullptr) return std::nullopt;
    const UnitCosts& costs = costs_[unit];
    Candidate next = from;
    DeviceLoad& load = next.loads[device];
    load.seconds += cost(unit, device)->seconds;
    load.held_bytes += cost(unit, device)->weight_bytes;
    load.working_bytes = std::max(load.working_bytes, costs.working_bytes);
    if (!from.last) {
      next.last = {unit, device, std::nullopt};
    } else if (from.last->device != device) {
      for (const std::size_t endpoint : {from.last->device, device}) {
        next.loads[endpoint].seconds += devices_[endpoint].transfer_seconds(costs.crossing_bytes);
        if (devices_[endpoint].stages_boundaries) next.loads[endpoint].held_bytes += 2 * costs.crossing_bytes;
      }
      if (costs.fuses_backward)
        load.seconds += static_cast<double>(costs.crossing_bytes) / unfused_bytes_per_second;
      segments_.push_back(*from.last);
      next.last = {unit, device, segments_.size() - 1};
    }
    if (!can_fit(next, remaining_[unit + 1])) return std::nullopt;
    next.score = score_of(next, remaining_[unit + 1]);
    return next;
  }

  bool can_fit(const Candidate& candidate, const RemainingWork& rest) const {
    double free_bytes = 0;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      if (replicas_[device] == 0) continue;
      const std::optional<std::int64_t> memory = devices_[device].memory;
      const double free = memory ? static_cast<double>(*memory - candidate.loads[device].bytes()) : unlimited;
      if (free < static_cast<double>(rest.exclusive[device].held_bytes)) return false;
      free_bytes += free;
    }
    return free_bytes >= static_cast<double>(rest.weight_bytes);
  }

  double score_of(const Candidate& candidate, const RemainingWork& rest) const {
    double busiest = 0;
    double total = rest.seconds;
    double work = rest.seconds;
    double speed = 0;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      if (replicas_[device] == 0) continue;
      const double seconds = candidate.loads[device].seconds;
      busiest = std::max(busiest, (seconds + rest.exclusive[device].seconds) / replicas_[device]);
      total += seconds;
      work += seconds * speeds_[device];
      speed += speeds_[device] * replicas_[device];
    }
    return std::max(busiest, speed > 0 ? work / speed : 0) + (latency_weight * total);
  }

  /// Keeps at most `width` candidates, best first. Time and memory are bucketed in steps of 2%, and of the
  /// candidates that end on the same device and share all buckets, only the best survives.
  std::vector<Candidate> prune(std::vector<Candidate> candidates, std::size_t width) const {
    constexpr double steps = 50;
    std::ranges::sort(candidates, {}, &Candidate::score);
    std::set<std::vector<double>> seen;
    std::vector<Candidate> kept;
    for (Candidate& candidate : candidates) {
      std::vector<double> buckets{static_cast<double>(candidate.last->device)};
      for (std::size_t device = 0; device < devices_.size(); ++device) {
        const DeviceLoad& load = candidate.loads[device];
        buckets.push_back(std::floor(steps * load.seconds / (remaining_[0].seconds + 1e-12)));
        if (const auto memory = devices_[device].memory)
          buckets.push_back(
              std::floor(steps * static_cast<double>(load.bytes()) / static_cast<double>(*memory + 1)));
      }
      if (seen.insert(std::move(buckets)).second) kept.push_back(std::move(candidate));
      if (kept.size() == width) break;
    }
    return kept;
  }

  Assignment assignment_of(const Candidate& candidate) const {
    Assignment result{std::vector<std::size_t>(costs_.size()),
                      mapped(candidate.loads, [](const DeviceLoad& load) { return load.bytes(); })};
    std::size_t end = costs_.size();
    for (std::optional<Segment> segment = candidate.last; segment;) {
      for (; end > segment->first_unit; --end) result.devices[end - 1] = segment->device;
      segment = segment->previous ? std::optional(segments_[*segment->previous]) : std::nullopt;
    }
    return result;
  }

  std::span<const UnitCosts> costs_;
  std::span<const DeviceInfo> devices_;
  std::vector<double> replicas_;
  /// Element `i` covers the units from `i` to the end.
  std::vector<RemainingWork> remaining_;
  std::vector<double> speeds_;
  std::vector<Segment> segments_;
};

/// Returns a replica count for each device. Among devices of one kind that can run the same units, the one
/// with the least memory stands for all, and the others get 0.
std::vector<double> replicas_of(std::span<const UnitCosts> costs, std::span<const DeviceInfo> devices) {
  const auto are_alike = [&](std::size_t one, std::size_t other) {
    return devices[one].kind == devices[other].kind && std::ranges::all_of(costs, [&](const UnitCosts& unit) {
             return unit.by_device[one].has_value() == unit.by_device[other].has_value();
           });
  };
  const auto memory = [&](std::size_t device) {
    return std::pair(devices[device].memory.value_or(std::numeric_limits<std::int64_t>::max()), device);
  };
  std::vector<double> replicas(devices.size());
  for (std::size_t device = 0; device < devices.size(); ++device) {
    std::size_t least = device;
    for (std::size_t other = 0; other < devices.size(); ++other) {
      if (memory(other) < memory(least) && are_alike(device, other)) least = other;
    }
    ++replicas[least];
  }
  return replicas;
}

}  // namespace

std::optional<Assignment> assign(std::span<const UnitCosts> costs, std::span<const DeviceInfo> devices) {
  // Search once with equal devices as replicas and once with each on its own, and keep the better.
  const std::vector<double> shared = replicas_of(costs, devices);
  const std::vector<double> apart(devices.size(), 1);
  auto best = BeamSearch(costs, devices, shared).run();
  if (shared != apart) {
    auto unreplicated = BeamSearch(costs, devices, apart).run();
    if (unreplicated && (!best || unreplicated->first < best->first)) best = std::move(unreplicated);
  }
  return best ? std::optional(std::move(best->second)) : std::nullopt;
}

}  // namespace ingot::partition
