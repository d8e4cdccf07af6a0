// Prints a profile as a table, with a row for each kernel.
#include <algorithm>
#include <array>

#include "cli/inputs.hpp"
#include "cli/profile_views.hpp"

namespace ingot::cli {
namespace {

using Texts = std::vector<std::string>;

/// Lists the first `most` names, and counts the rest.
std::string abridged(const Texts& names, std::size_t most, std::string_view separator) {
  if (names.size() <= most) return listed(names, separator);
  return fmt::format("{} (+{})", listed(std::span(names).first(most), separator), names.size() - most);
}

std::string bytes(const Json& count) { return format_bytes(count.get<std::int64_t>()); }
std::string giga(const Json& rate) { return fmt::format("{:.1f}", rate.get<double>() / 1e9); }
std::string percent(const Json& share) { return fmt::format("{:.1f}%", share.get<double>() * 100); }

struct Column {
  const char* heading;
  const char* key;
  std::string (*format)(const Json&);
  bool is_number = true;
};

std::string plain(const Json& text) { return text; }

const std::array<Column, 12> columns{{
    {"kernel", "name", plain, false},
    {"calls", "calls", [](const Json& calls) { return calls.dump(); }},
    {"time", "seconds", [](const Json& seconds) { return format_seconds(seconds); }},
    {"share", "share", percent},
    {"GFLOP/s", "flops_per_second", giga},
    {"bytes", "bytes", bytes},
    {"GB/s", "bytes_per_second", giga},
    {"roof", "roofline_share", percent},
    {"bound", "bound", plain, false},
    {"result", "result", plain, false},
    {"operators", "main_operators", [](const Json& names) { return abridged(names, 4, " "); }, false},
    {"nodes", "origins", [](const Json& names) { return abridged(names, 2, ", "); }, false},
}};

/// Returns a line of headings, and a line for each kernel.
Texts tabulate(const Json& kernels) {
  Texts lines(kernels.size() + 1);
  for (const Column& column : columns) {
    Texts cells{column.heading};
    for (const Json& kernel : kernels) cells.push_back(printable(column.format(kernel.at(column.key))));
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column.is_number ? fmt::format("{:>{}}  ", cells[i], width)
                                   : fmt::format("{:<{}}  ", cells[i], width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

}  // namespace

std::string profile_table(const Json& report) {
  std::string text = listed(tabulate(report.at("kernels")), "\n") + "\n\n" + list_conditions(report);
  const Json& roofline = report.at("roofline");
  text += labelled("peak", giga(roofline.at("flops_per_second")) + " GFLOP/s");
  const auto reading = [](const Json& bandwidth) {
    return fmt::format("{} GB/s over {}", giga(bandwidth.at("bytes_per_second")),
                       bytes(bandwidth.at("working_set_bytes")));
  };
  const Json& bandwidths = roofline.at("bandwidths");
  text += labelled("reading", reading(bandwidths.front()) +
                                  (bandwidths.size() > 1 ? ", down to " + reading(bandwidths.back()) : ""));
  const double seconds = report.at("seconds");
  text += labelled("total", fmt::format("{} (the median of {} runs), {} GFLOP/s, {} of the roofline",
                                        format_seconds(seconds), report.at("runs").dump(),
                                        giga(report.at("flops").get<double>() / seconds),
                                        percent(report.at("roofline_share"))));
  return text;
}

}  // namespace ingot::cli
