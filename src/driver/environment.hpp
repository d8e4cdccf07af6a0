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

/// The folders of the compile cache and of the tuning records.
struct Folders {
  std::filesystem::path compiled;
  std::filesystem::path records;

  static std::optional<Folders> from_environment() {
    using std::filesystem::path;
    const auto under = [](const path& caches) {
      return Folders{caches / "ingot/compiled", caches / "ingot"};
    };
    if (const path folder = environment_variable("INGOT_CACHE_DIR"); !folder.empty())
      return Folders{folder, folder};
    if (const path base = environment_variable("XDG_CACHE_HOME"); base.is_absolute()) return under(base);
    if (const path home = environment_variable("HOME"); !home.empty()) return under(home / ".cache");
    return std::nullopt;
  }
};

}  // namespace ingot::driver
