// Finds and loads the shared libraries of a device plug-in.
#pragma once

#include <string>
#include <string_view>

namespace ingot::runtime {

/// The parsed name of a plug-in's target: NAME or NAME:VARIANT.
struct PluginTarget {
  explicit PluginTarget(std::string_view target);

  /// Returns a symbol of libingot-ROLE-NAME.so. Searches the folders of `INGOT_PLUGIN_PATH`, and then the
  /// system's library path, which includes Ingot's own folder. The library stays loaded. Throws LoadError.
  void* find(std::string_view role, const char* symbol) const;

  std::string name;
  std::string variant;
};

}  // namespace ingot::runtime
