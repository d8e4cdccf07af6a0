#include "runtime/system/cgroups.hpp"

#include <fstream>
#include <string>

#include "runtime/errors.hpp"

namespace ingot::runtime {

std::vector<Cgroup> cgroups_of_process(std::string_view controller, const std::filesystem::path& root) {
  using std::filesystem::path;
  std::vector<Cgroup> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && concat(",", controllers, ",").find(concat(",", controller, ",")) == std::string::npos)
      continue;
    const path mount = root / concat("sys/fs/cgroup/", version_2 ? "" : controller);

    // A container may see its own group at the mount point, under the host's name: the walk ends there too.
    for (path ancestor = path(group).relative_path();; ancestor = ancestor.parent_path()) {
      groups.push_back({mount / ancestor, version_2});
      if (ancestor.empty()) break;
    }
  }
  return groups;
}

}  // namespace ingot::runtime
