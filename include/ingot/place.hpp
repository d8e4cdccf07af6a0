// Says whether an array is in the host's memory or in a device's.
#pragma once

#include <cstdint>

namespace ingot {

/// The memory that holds an array. The default is the host's.
struct Place {
  /// The numbers equal those of `ingot_place`'s kinds.
  enum class Kind : std::uint8_t { host = 0, cuda = 1, opencl = 2 };

  Kind kind = Kind::host;
  /// The device's index among those of its kind, as `ingot devices` lists them.
  std::int32_t number = 0;

  bool is_host() const { return kind == Kind::host; }
  bool operator==(const Place&) const = default;
};

}  // namespace ingot
