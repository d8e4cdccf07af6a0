// A folder of compiled models, each named by a hash of all that went into it.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/module/image.hpp"

namespace ingot::driver {

/// Any number of processes may share one. They take no lock: an entry appears whole, by a rename, and is
/// verified whenever it is read. A fault of the folder or of an entry is never more than a miss.
class Cache {
 public:
  /// As docs/cache.md describes. Nothing if it is turned off, or has no place.
  static std::optional<Cache> from_environment();

  std::optional<runtime::Image> find(std::string_view key) const;
  void store(std::string_view key, const runtime::Image& image) const;

 private:
  Cache(std::filesystem::path folder, std::uintmax_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  std::filesystem::path path_of(std::string_view key) const;
  /// Removes the least recently used entries until the rest fit.
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace ingot::driver
