// Prints a profile as text: the kernels, slowest first, the totals by operator, and why slow kernels are
// slow.
#include <algorithm>
#include <map>

#include "cli/inputs.hpp"
#include "cli/profile_views.hpp"

namespace ingot::cli {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t line_width = 120;

std::string bytes(const Json& count) { return format_bytes(count.get<std::int64_t>()); }
std::string giga(const Json& rate) { return fmt::format("{:.1f}", rate.get<double>() / 1e9); }
std::string percent(const Json& share) { return fmt::format("{:.1f}%", share.get<double>() * 100); }

std::string plain(const Json& text) { return text; }
std::string count(const Json& number) { return number.dump(); }
std::string duration(const Json& seconds) { return format_seconds(seconds); }
std::string spaced(const Json& names) { return listed(names.get<Texts>(), " "); }

std::string first_of(const Json& names) { return names.empty() ? "" : plain(names.front()); }

struct Column {
  /// A number is never cut. Of a long name in a model, the end is what differs from the others.
  enum Kind : std::uint8_t { number, text, path };

  const char* heading;
  const char* key;
  std::string (*format)(const Json&);
  Kind kind = number;
};

const std::vector<Column> kernel_columns{
    {"kernel", "name", plain},
    {"calls", "calls", count},
    {"time", "seconds", duration},
    {"share", "share", percent},
    {"GFLOP/s", "flops_per_second", giga},
    {"GB/s", "bytes_per_second", giga},
    {"roof", "roofline_share", percent},
    {"result", "result", plain, Column::text},
    {"operators", "main_operators", spaced, Column::text},
    {"nodes", "origins", first_of, Column::path},
};

const std::vector<Column> total_columns{
    {"operator", "operator", plain, Column::text},
    {"kernels", "kernels", count},
    {"time", "seconds", duration},
    {"share", "share", percent},
};

/// Cuts a cell to at most `width` bytes, between two characters of UTF-8.
std::string cut(const std::string& cell, std::size_t width, Column::Kind kind) {
  if (cell.size() <= width) return cell;
  const bool keeps_end = kind == Column::path;
  std::size_t place = keeps_end ? cell.size() - (width - 2) : width - 2;
  while (place > 0 && (cell[place] & 0xc0) == 0x80) keeps_end ? ++place : --place;
  return keeps_end ? ".." + cell.substr(place) : cell.substr(0, place) + "..";
}

/// Returns a line of headings and a line for each row. The widest columns of text shrink until the lines fit.
std::string tabulate(const std::vector<Column>& columns, const std::vector<Json>& rows) {
  std::vector<Texts> cells;
  std::vector<std::size_t> widths;
  std::size_t total = 2 * (columns.size() - 1);
  for (const Column& column : columns) {
    Texts& own = cells.emplace_back(Texts{column.heading});
    for (const Json& row : rows) own.push_back(printable(column.format(row.at(column.key))));
    total += widths.emplace_back(std::ranges::max(own, {}, &std::string::size).size());
  }
  // A path gets twice the room of other text.
  const auto room = [&](const Column& column) {
    const std::size_t width = widths[&column - columns.data()];
    return column.kind == Column::number ? 0 : column.kind == Column::path ? width / 2 : width;
  };
  for (; total > line_width; --total) --widths[std::ranges::max_element(columns, {}, room) - columns.begin()];

  std::string text;
  for (std::size_t row = 0; row <= rows.size(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string cell = cut(cells[i][row], widths[i], columns[i].kind);
      text += columns[i].kind == Column::number ? fmt::format("{:>{}}  ", cell, widths[i])
                                                : fmt::format("{:<{}}  ", cell, widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text + "\n";
}

std::vector<Json> slowest_first(std::vector<Json> rows) {
  std::ranges::sort(rows, std::greater(), [](const Json& row) { return row.at("seconds").get<double>(); });
  return rows;
}

std::vector<Json> totals_by_operator(const std::vector<Json>& kernels) {
  std::map<std::string, Json> totals;
  for (const Json& kernel : kernels) {
    const Json& name = kernel.at("leading_operator");
    Json& total = totals.try_emplace(name, Json{{"operator", name}}).first->second;
    total["kernels"] = total.value("kernels", 0) + 1;
    for (const char* key : {"seconds", "share"})
      total[key] = total.value(key, 0.0) + kernel.at(key).get<double>();
  }
  std::vector<Json> rows;
  rows.reserve(totals.size());
  for (const auto& [name, total] : totals) rows.push_back(total);
  return slowest_first(rows);
}

/// Explains each routine that matters, and that a generic schedule has left far under the roofline.
std::string explain(const std::vector<Json>& kernels) {
  constexpr double least_share = 0.01;
  constexpr double far_under = 0.25;
  std::string text;
  for (const Json& kernel : kernels) {
    const std::string reason = kernel.at("hindrance");
    if (reason.empty() || kernel.at("share") < least_share || kernel.at("roofline_share") > far_under)
      continue;
    const std::string line =
        fmt::format("{} has a generic schedule, and {}.\n", plain(kernel.at("name")), reason);
    if (text.find(line) == std::string::npos) text += line;
  }
  return text.empty() ? text : text + "\n";
}

}  // namespace

std::string profile_table(const Json& report) {
  const std::vector<Json> kernels = slowest_first(report.at("kernels"));
  std::string text = tabulate(kernel_columns, kernels) +
                     tabulate(total_columns, totals_by_operator(kernels)) + explain(kernels) +
                     list_conditions(report);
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
