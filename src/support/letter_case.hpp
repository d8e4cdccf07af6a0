// Case folding for ASCII names, such as extensions and dtypes.
#pragma once

#include <cctype>
#include <string>

namespace ingot {

inline std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace ingot
