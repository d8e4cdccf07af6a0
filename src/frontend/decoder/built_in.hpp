// The `.graph` files of architectures/ and library/, which the build embeds.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ingot::decoder {

inline constexpr auto built_in_prefix = "ingot/";

/// Returns each file's text by the name under which it is imported, such as "ingot/llama.graph".
const std::map<std::string, std::string_view>& built_in_files();

/// Returns the name of an architecture's file, or throws an error that lists the known architectures.
std::string built_in_architecture(const std::string& architecture);

}  // namespace ingot::decoder
