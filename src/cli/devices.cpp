#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::cli {

void devices(const Request& request) {
  const std::int64_t threads = runtime::choose_thread_count(std::nullopt);
  Json list = Json::array({{{"target", "cpu"}, {"threads", threads}}});
  std::string text = labelled("cpu", fmt::format("{} threads", threads));
  for (const auto& [target, number, name, kind, bytes, is_chosen] : runtime::list_devices()) {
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
