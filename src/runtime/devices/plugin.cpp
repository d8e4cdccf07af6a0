#include "runtime/devices/plugin.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "runtime/errors.hpp"
#include "runtime/system/shared_library.hpp"

namespace ingot::runtime {
namespace {

std::string locate_plugin(const std::string& file) {
  const char* variable = std::getenv("INGOT_PLUGIN_PATH");
  std::istringstream folders(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = concat(folder, "/", file);
    if (!folder.empty() && access(path.c_str(), F_OK) == 0) return path;
  }
  return file;
}

}  // namespace

PluginTarget::PluginTarget(std::string_view target) : name(target.substr(0, target.find(':'))) {
  if (name.size() < target.size()) variant = target.substr(name.size() + 1);
}

void* PluginTarget::find(std::string_view role, const char* symbol) const {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos)
    throw LoadError("the name of a device's target has only lower-case letters, digits, _ and -");
  const std::string file = concat("libingot-", role, "-", name, ".so");
  SharedLibrary library({locate_plugin(file).c_str()});
  if (!library.is_loaded()) {
    throw LoadError(concat("\"", name, "\" is not a built-in target, and its plug-in does not load: ",
                           library.error(), "; INGOT_PLUGIN_PATH lists the folders to look in"));
  }
  void* found = library.find(symbol);
  if (found == nullptr) throw LoadError(concat(file, " does not export ", symbol));
  return found;
}

}  // namespace ingot::runtime
