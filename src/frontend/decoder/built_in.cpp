#include "frontend/decoder/built_in.hpp"

#include <filesystem>

#include "support/containers.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot::decoder {
namespace {

/// Texts by their files' names.
using Folder = std::map<std::string, std::string_view>;

const Folder architecture_folder{
#include "architectures.inc"
};
const Folder library_folder{
#include "library.inc"
};

}  // namespace

const std::map<std::string, std::string_view>& built_in_files() {
  static const Folder all = [] {
    Folder files;
    for (const Folder* folder : {&architecture_folder, &library_folder}) {
      for (const auto& [name, text] : *folder) files.emplace(built_in_prefix + name, text);
    }
    return files;
  }();
  return all;
}

std::string built_in_architecture(const std::string& architecture) {
  const std::string name = architecture + ".graph";
  if (architecture_folder.contains(name)) return built_in_prefix + name;
  const auto known = mapped(architecture_folder, [](const auto& file) {
    return std::filesystem::path(file.first).stem().string();
  });
  fail(
      "the architecture {} is unknown; the known ones are {}. To add it, write a .graph file as "
      "docs/reference/architectures.md describes, and give its path as the option \"architecture\"",
      quote(architecture), join(known));
}

}  // namespace ingot::decoder
