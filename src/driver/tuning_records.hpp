// What `ingot tune` has found, and the file that keeps it. Records are hints: one that a compile does not ask
// for, or whose answer it does not offer, changes nothing.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace ingot::cpu {
struct Question;
struct Target;
}  // namespace ingot::cpu

namespace ingot::driver {

/// The names of answers, by subject and then by topic.
using Answers = std::map<std::string, std::map<std::string, std::string>>;

/// The number of the recorded answer, or 0, which is the cost model's.
std::size_t choose(const Answers& answers, const cpu::Question& question);

/// `answers`, with `newer` in place of any to the same questions.
Answers overlaid(Answers answers, const Answers& newer);

class TuningRecords {
 public:
  /// As docs/profiling.md describes. Nothing if records are turned off, or have no place.
  static std::optional<std::filesystem::path> default_file();

  /// A file that is absent or empty holds none. Throws if it is damaged, or of a later version.
  static TuningRecords read(const std::filesystem::path& file);

  /// Makes the file's folder, and throws if `store` could not write there.
  static void check_writable(const std::filesystem::path& file);

  /// Merges answers into what the file holds by now. It is left as it was if it cannot be read.
  static void store(const std::filesystem::path& file, const cpu::Target& target, const Answers& answers);

  Answers answers_for(const cpu::Target& target) const;

 private:
  std::map<std::string, Answers> by_processor_;
};

}  // namespace ingot::driver
