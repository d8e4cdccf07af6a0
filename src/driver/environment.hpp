// The environment variables that configure the driver, and the folders in which it keeps its files.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace ingot::driver {

/// Returns a variable's value, or an empty string if it is not set.
inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Creates a missing folder for its owner alone, since the cache holds native code and users' weights. Throws
/// `filesystem_error`.
inline void create_private_folder(const std::filesystem::path& folder) {
  if (std::filesystem::create_directories(folder))
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
}

/// Returns `$INGOT_CACHE_DIR` if it is set, and otherwise `subfolder` within the user's folder of caches.
inline std::optional<std::filesystem::path> cache_folder(const char* subfolder) {
  using std::filesystem::path;
  if (path folder = environment_variable("INGOT_CACHE_DIR"); !folder.empty()) return folder;
  if (const path base = environment_variable("XDG_CACHE_HOME"); base.is_absolute()) return base / subfolder;
  if (const path home = environment_variable("HOME"); !home.empty()) return home / ".cache" / subfolder;
  return std::nullopt;
}

}  // namespace ingot::driver
