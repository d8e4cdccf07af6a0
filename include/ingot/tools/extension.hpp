// The part of a file's name by which Ingot tells formats apart.
#pragma once

#include <filesystem>
#include <string>

namespace ingot::inline v1 {

/// Returns the extension in lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

}  // namespace ingot::inline v1
