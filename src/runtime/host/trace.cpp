#include "runtime/host/trace.hpp"

#include <bit>
#include <map>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

/// Returns the length in bytes of the first character of `text`, or 0 if it is not valid UTF-8.
std::size_t character_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return 1;
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return 0;
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const char32_t least = bytes == 2 ? 0x80 : bytes == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= least && code <= 0x10FFFF && !is_surrogate ? bytes : 0;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const std::size_t bytes = character_bytes(text);
    const auto lead = static_cast<unsigned char>(text.front());
    if (bytes == 0) {
      json += "\\ufffd";
    } else if (lead < ' ' || lead == '"' || lead == '\\') {
      constexpr std::string_view digits = "0123456789abcdef";
      json += concat("\\u00", digits.substr(lead / 16, 1), digits.substr(lead % 16, 1));
    } else {
      json += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return json + "\"";
}

std::string microseconds(Moment::duration duration) {
  const std::int64_t nanoseconds = std::chrono::nanoseconds(duration).count();
  return concat(nanoseconds / 1000, ".", std::to_string(1000 + nanoseconds % 1000).substr(1));
}

}  // namespace

std::string Trace::record(std::string_view name, std::string_view phase, Moment moment) const {
  return concat(R"("name":)", json_string(name), R"(,"ph":")", phase, R"(","ts":)",
                microseconds(moment - origin_));
}

std::string Trace::duration_record(std::string_view name, Moment begin, Moment end) const {
  return concat(record(name, "X", begin), R"(,"dur":)", microseconds(end - begin));
}

void Trace::note(std::string_view what, const Service& service) {
  if (!is_on()) return;
  append_event(
      {"host", {concat(record(concat(what, " ", service.name), "i", now()), R"(,"cat":"host","s":"t")")}});
}

void Trace::note(const Request& request, std::optional<Moment> start, std::string_view outcome) {
  if (!is_on()) return;
  const Moment end = now();
  const auto edge = [&](std::string_view name, std::string_view phase, Moment moment) {
    return concat(record(name, phase, moment), R"(,"cat":"request","id":)", request.id);
  };
  const std::string& name = request.service->name;
  append_event({"host",
                {concat(edge(name, "b", request.arrival), R"(,"args":{"outcome":")", outcome, "\"}"),
                 edge("queued", "b", request.arrival), edge("queued", "e", start.value_or(end)),
                 edge(name, "e", end)}});
}

void Trace::note(std::size_t worker, const Batch& batch, std::span<const std::shared_ptr<Request>> requests,
                 Moment begin) {
  if (!is_on()) return;
  const std::string members = comma_separated(requests, &Request::id);
  const Service& service = *batch.service;
  const std::string threads =
      service.has_devices ? ""
                          : concat(R"(,"threads":)", batch.is_serial ? 1 : service.executable->threads());
  append_event({concat("worker ", worker),
                {concat(duration_record(service.name, begin, now()), R"(,"cat":"run","args":{"requests":[)",
                        members, "]", threads, "}")}});
}

void Trace::note(const Service& service, const Activity& activity) {
  append_event(
      {concat(service.name, ": ", activity.lane),
       {concat(duration_record(activity.name, activity.begin, activity.end), R"(,"cat":"device")")}});
}

void Trace::append_event(Event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
  if (events_.size() > capacity_) events_.pop_front();
}

std::string Trace::json() const {
  std::string json = R"({"traceEvents":[)";
  std::string_view separator = "\n";
  const auto write = [&](std::string_view members, std::size_t lane) {
    json += concat(std::exchange(separator, ",\n"), "{", members, R"(,"pid":1,"tid":)", lane, "}");
  };
  const std::scoped_lock lock(mutex_);
  std::map<std::string_view, std::size_t> lanes;
  for (const auto& [name, records] : events_) {
    const auto [lane, is_new] = lanes.emplace(name, lanes.size() + 1);
    if (is_new)
      write(concat(R"("name":"thread_name","ph":"M","args":{"name":)", json_string(name), "}"), lane->second);
    for (const std::string& members : records) write(members, lane->second);
  }
  return json + "\n]}\n";
}

}  // namespace ingot::runtime
