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
