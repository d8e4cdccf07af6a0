// What the environment says of where Ingot keeps things.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace ingot::driver {

/// Empty if it is not set.
inline std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Creates a missing folder for its owner alone, since the cache holds native code and users' weights. Throws
/// `filesystem_error`.
inline void create_private_folder(const std::filesystem::path& folder) {
  if (std::filesystem::create_directories(folder))
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
}

struct Folders {
  std::filesystem::path compiled;
  std::filesystem::path records;

  static std::optional<Folders> from_environment() {
    using std::filesystem::path;
    const auto under = [](const path& caches) {
      return Folders{caches / "ingot/compiled", caches / "ingot"};
    };
    if (const path folder = variable("INGOT_CACHE_DIR"); !folder.empty()) return Folders{folder, folder};
    if (const path base = variable("XDG_CACHE_HOME"); base.is_absolute()) return under(base);
    if (const path home = variable("HOME"); !home.empty()) return under(home / ".cache");
    return std::nullopt;
  }
};

}  // namespace ingot::driver
