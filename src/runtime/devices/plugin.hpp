#pragma once

#include <string>
#include <string_view>

namespace ingot::runtime {

/// A target that is a plug-in's: NAME or NAME:VARIANT.
struct PluginTarget {
  explicit PluginTarget(std::string_view target);

  /// A symbol of libingot-ROLE-NAME.so, from a folder of `INGOT_PLUGIN_PATH` or else from wherever the system
  /// finds libraries, Ingot's own folder included. The library stays loaded. Throws LoadError.
  void* find(std::string_view role, const char* symbol) const;

  std::string name;
  std::string variant;
};

}  // namespace ingot::runtime
