// The compile cache: a content-addressed folder of modules, with least-recently-used eviction.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/module/image.hpp"

namespace ingot::driver {

/// Any number of processes may share a cache. They take no lock: an entry appears whole, by a rename, and is
/// verified whenever it is read. An error in the folder or in an entry only causes a miss.
class Cache {
 public:
  /// Returns the cache that docs/reference/cache.md describes, or nothing if it is turned off or no folder is
  /// known.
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
