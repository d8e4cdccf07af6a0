#pragma once

#include <gmock/gmock.h>

#include <ingot/ingot.hpp>

template <class T = float>
std::vector<T> values_of(const ingot::Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

/// Matches a function that throws an `ingot::Error` with this in its message.
inline auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<ingot::Error>(testing::HasSubstr(text));
}

inline std::string name_of_target(const testing::TestParamInfo<std::string>& target) { return target.param; }
