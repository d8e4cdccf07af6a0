// File name extensions, normalized for comparison.
#pragma once

#include <cctype>
#include <filesystem>
#include <string>

namespace ingot {

/// Returns the extension in lower case, with its dot.
inline std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

}  // namespace ingot
