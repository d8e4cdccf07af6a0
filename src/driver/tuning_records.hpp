// Tuning records: the plans that `ingot tune` has measured to be fastest, and the JSON file that keeps them.
// Records are hints. One that matches no choice of a compile, or that names no candidate, changes nothing.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "backend/loops/choice.hpp"
#include "support/precision.hpp"

namespace ingot::driver {

/// The names of the chosen candidates, by `Choice::key` and then by the name of the topic, which is the kind
/// of choice (`loops::Topic`).
using Decisions = std::map<std::string, std::map<std::string, std::string>>;

/// Returns the position of the candidate that was decided on, or 0, which is the cost model's pick. A
/// decision that was made at typical sizes holds for those alone. One that was made without any is the
/// fallback.
std::size_t decided_candidate(const Decisions& decisions, const loops::Choice& choice);

/// Returns `decisions`, with `newer` in place of any for the same choices.
Decisions overlaid(Decisions decisions, const Decisions& newer);

/// Returns the name under which a processor's records are kept. Each precision has its own, because a
/// convolution that is fastest by Winograd's algorithm in f32 may be faster directly in bf16.
std::string records_name(const std::string& processor, Precision precision);

class TuningRecords {
 public:
  /// Returns the file that docs/reference/environment.md describes, or nothing if records are turned off or
  /// no folder is known.
  static std::optional<std::filesystem::path> default_file();

  /// A file that is absent or empty holds no records. Throws if it is damaged, or of a later version.
  static TuningRecords read(const std::filesystem::path& file);

  /// Makes the file's folder, and throws if `store` could not write there.
  static void check_writable(const std::filesystem::path& file);

  /// Merges decisions into the file's current contents. Throws, and leaves the file alone, if it is
  /// unreadable.
  static void store(const std::filesystem::path& file, const std::string& processor,
                    const Decisions& decisions);

  /// `processor` is a target's `tuning_name`.
  Decisions decisions_for(const std::string& processor) const;

 private:
  std::map<std::string, Decisions> by_processor_;
};

}  // namespace ingot::driver
