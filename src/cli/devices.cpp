// `ingot devices` lists this machine's processor and its CUDA and OpenCL devices.
#include "cli/commands.hpp"
#include "cli/json.hpp"

namespace ingot::cli {

void devices(const Request& request) {
  Json list = Json::array({{{"target", "cpu"}, {"threads", available_threads()}}});
  std::string text = labelled("cpu", fmt::format("{} threads", available_threads()));
  for (const auto& [target, number, name, kind, bytes, is_chosen] : available_devices()) {
    list.push_back({{"target", target},
                    {"number", number},
                    {"name", name},
                    {"kind", kind},
                    {"memory_bytes", bytes},
                    {"chosen", is_chosen}});
    text += labelled(
        target, fmt::format("{}, {}: {}, {}{}", number, name, kind,
                            format_bytes(static_cast<std::int64_t>(bytes)), is_chosen ? ", chosen" : ""));
  }
  request.json ? print_json({{"devices", list}}) : print(text);
}

}  // namespace ingot::cli
