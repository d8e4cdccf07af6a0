#pragma once

#include <cstdint>

namespace ingot {

/// Whose memory holds an array: by default, the host's.
struct Place {
  /// The numbers equal those of `ingot_place`'s kinds.
  enum class Kind : std::uint8_t { host = 0, cuda = 1, opencl = 2 };

  Kind kind = Kind::host;
  /// Among the devices of its kind, as `ingot devices` lists them.
  std::int32_t number = 0;

  bool is_host() const { return kind == Kind::host; }
  bool operator==(const Place&) const = default;
};

}  // namespace ingot
