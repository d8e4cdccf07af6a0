// Writes a profile as a self-contained HTML page, or in Chrome's trace event format.
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/profile_views.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view page =
#include "profile.html.inc"
    ;
constexpr std::string_view report_slot = "REPORT";

std::string compact(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string profile_page(const Json& report) {
  const std::size_t slot = page.find(report_slot);
  std::string text(page.substr(0, slot));
  // In a script element only "<" can start markup, and in JSON it occurs only in strings.
  for (const char letter : compact(report)) text += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return text.append(page.substr(slot + report_slot.size()));
}

std::string profile_trace(const Json& report) {
  Json events = Json::array();
  const auto add = [&](const std::string& name, const char* phase, double seconds, Json arguments) -> Json& {
    return events.emplace_back(Json{{"name", name},
                                    {"ph", phase},
                                    {"ts", seconds * 1e6},
                                    {"pid", 1},
                                    {"tid", 1},
                                    {"args", std::move(arguments)}});
  };
  // The phases of trace events are M for metadata, C for a counter and X for a span. Times are in
  // microseconds.
  add("process_name", "M", 0, {{"name", report.at("model")}});
  for (const Json& call : report.at("timeline")) {
    const Json& kernel = report.at("kernels").at(call.at("kernel").get<std::size_t>());
    const Json arguments{{"kernel", kernel.at("name")},
                         {"origins", kernel.at("origins")},
                         {"result", kernel.at("result")},
                         {"flops", call.at("flops")},
                         {"bytes", call.at("bytes")}};
    add("live memory", "C", call.at("start"), {{"bytes", call.at("live_bytes")}});
    Json& span = add(listed(kernel.at("main_operators").get<std::vector<std::string>>(), " "), "X",
                     call.at("start"), arguments);
    span["dur"] = call.at("seconds").get<double>() * 1e6;
  }
  return compact({{"traceEvents", std::move(events)}}) + "\n";
}

}  // namespace

ProfileView view_for(const std::string& file) {
  const std::string extension = extension_of(file);
  if (extension == ".json") return profile_trace;
  return extension == ".html" || extension == ".htm" ? profile_page : nullptr;
}

}  // namespace ingot::cli
