// Reads a JSON file that Python wrote, such as config.json, as flat settings:
//
//   {"rope_scaling": {"factor": 8.0, "type": null}, "limit": [0, Infinity]}
//     -> rope_scaling.factor = 8.0, limit = [0.0, inf]
#pragma once

#include "frontend/checkpoint/readers.hpp"

namespace ingot::checkpoint {

struct JsonSettings {
  SettingMap values;
  std::set<std::string> nulls;
};

JsonSettings read_json_settings(const std::filesystem::path& path);

}  // namespace ingot::checkpoint
