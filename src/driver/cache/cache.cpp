#include "driver/cache/cache.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <map>

#include "driver/environment.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

constexpr std::uintmax_t default_bytes = 4'000'000'000;
/// Each store lists the whole folder. This bound keeps that quick, however small the models are.
constexpr std::size_t most_entries = 1000;

// The folder may hold other files too, and those are left alone.
constexpr std::string_view entry_suffix = ".ingot-cache";

std::uintmax_t parse_size(std::string_view text) {
  static const std::map<std::string_view, double> units{{"", 1},    {"K", 1e3},  {"KB", 1e3}, {"kB", 1e3},
                                                        {"M", 1e6}, {"MB", 1e6}, {"G", 1e9},  {"GB", 1e9}};
  double count = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), count);
  const auto unit = units.find(text.substr(end - text.data()));
  if (fault != std::errc() || unit == units.end() || !(count >= 0)) {
    fail("INGOT_CACHE_SIZE is {}; give a size such as 500M or 4G", quote(text));
  }
  return static_cast<std::uintmax_t>(std::min(count * unit->second, 0x1p62));
}

/// Sets the file's time explicitly, because the operating system's own timestamps are too coarse to order
/// entries that were used moments apart.
void mark_as_used(const fs::path& path) {
  std::error_code read_only;
  fs::last_write_time(path, Clock::now(), read_only);
}

}  // namespace

std::optional<Cache> Cache::from_environment() {
  const std::optional<fs::path> folder = cache_folder("ingot/compiled");
  if (environment_variable("INGOT_CACHE") == "0" || !folder) return std::nullopt;
  const std::string_view size = environment_variable("INGOT_CACHE_SIZE");
  return Cache(*folder, size.empty() ? default_bytes : parse_size(size));
}

fs::path Cache::path_of(std::string_view key) const { return (folder_ / key) += entry_suffix; }

std::optional<runtime::Image> Cache::find(std::string_view key) const {
  try {
    runtime::Image image = runtime::Image::open(path_of(key));
    mark_as_used(path_of(key));
    return image;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(std::string_view key, const runtime::Image& image) const {
  try {
    create_private_folder(folder_);
    if (image.bytes().size() <= most_bytes_) {
      write_file(path_of(key), image.bytes());
      mark_as_used(path_of(key));
    }
    trim();
  } catch (const std::runtime_error&) {
    return;  // A cache that cannot be written must not fail the compile.
  }
}

void Cache::trim() const {
  std::error_code gone;  // Another process may be trimming too.
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uintmax_t>, std::greater<>> newest_first;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    if (file.path().extension() != entry_suffix) continue;
    const fs::file_time_type used = file.last_write_time(gone);
    const std::uintmax_t bytes = file.file_size(gone);
    if (!gone) newest_first.emplace(used, std::pair(file.path(), bytes));
  }
  std::uintmax_t total = 0;
  std::size_t count = 0;
  for (const auto& [used, entry] : newest_first) {
    total += entry.second;
    if (++count > most_entries || total > most_bytes_) fs::remove(entry.first, gone);
  }
}

}  // namespace ingot::driver
