// Keeps a tool from destroying its own input.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

namespace ingot::inline v1 {

/// While a guard exists, Ingot refuses to overwrite, on that thread and under any name or link, the model or
/// any other file that it has read. Only an importer knows which files a model refers to, such as its
/// external weights, so the guard watches the reads themselves.
class OutputGuard {
 public:
  enum class Kind : std::uint8_t { file, folder };

  /// Throws at once, before any long work, if `output` is the model, or is a file that cannot be written. An
  /// empty path stands for no output.
  OutputGuard(const std::filesystem::path& model, std::filesystem::path output, Kind kind = Kind::file);
  OutputGuard(const OutputGuard&) = delete;
  OutputGuard& operator=(const OutputGuard&) = delete;
  ~OutputGuard();

  /// Counts a file as read, if it exists.
  void protect(const std::filesystem::path& path);
  /// Throws if the file has been read.
  void refuse_if_input(const std::filesystem::path& path) const;
  /// Writes the output file, whole or not at all.
  void write(std::string_view contents) const;

 private:
  std::filesystem::path output_;
  /// The device and inode numbers of each protected file. Reads add to them even if the guard is const.
  mutable std::set<std::pair<std::uint64_t, std::uint64_t>> inputs_;
  /// The guard that this one is nested in. Each protects the other's files too.
  OutputGuard* outer_;
};

}  // namespace ingot::inline v1
