#include "driver/tuning_records.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "driver/environment.hpp"
#include "runtime/system/descriptor.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;

constexpr const char* version_key = "ingot_tuning_version";
constexpr std::int64_t version = 1;

fs::path folder_of(const fs::path& file) { return fs::absolute(follow_links(file)).parent_path(); }

}  // namespace

std::size_t decided_candidate(const Decisions& decisions, const loops::Choice& choice) {
  const std::string topic = topic_name(choice.topic);
  for (const std::string& key : {choice.key, choice.subject}) {
    const auto topics = decisions.find(key);
    if (topics == decisions.end() || !topics->second.contains(topic)) continue;
    const auto found =
        std::ranges::find(choice.candidates, topics->second.at(topic), &loops::Candidate::name);
    if (found != choice.candidates.end()) return found - choice.candidates.begin();
  }
  return 0;
}

Decisions overlaid(Decisions decisions, const Decisions& newer) {
  for (const auto& [key, topics] : newer) {
    for (const auto& [topic, candidate] : topics) decisions[key][topic] = candidate;
  }
  return decisions;
}

std::string records_name(const std::string& processor, Precision precision) {
  return precision == Precision::f32 ? processor : fmt::format("{} in {}", processor, to_string(precision));
}

std::optional<fs::path> TuningRecords::default_file() {
  const std::string_view named = environment_variable("INGOT_TUNING");
  if (named == "0") return std::nullopt;
  if (!named.empty()) return named;
  const std::optional<fs::path> folder = cache_folder("ingot");
  return folder ? std::optional(*folder / "tuning.json") : std::nullopt;
}

TuningRecords TuningRecords::read(const fs::path& file) {
  TuningRecords records;
  if (std::error_code unreachable; !fs::exists(file, unreachable)) return records;
  const SharedBytes bytes = read_file(file);
  if (bytes.size == 0) return records;
  try {
    const nlohmann::json contents = nlohmann::json::parse(bytes.text());
    if (const auto found = contents.at(version_key).get<std::int64_t>(); found != version) {
      fail(
          "{} holds tuning records of version {}, and this Ingot reads version {}; upgrade Ingot, or name "
          "another file",
          file.string(), found, version);
    }
    contents.at("processors").get_to(records.by_processor_);
  } catch (const nlohmann::json::exception& error) {
    fail("{} is not a file of tuning records; mend it, remove it, or name another file: {}", file.string(),
         error.what());
  }
  return records;
}

void TuningRecords::check_writable(const fs::path& file) {
  try {
    create_private_folder(folder_of(file));  // It may be the compile cache's folder too.
  } catch (const fs::filesystem_error& error) {
    fail("cannot write {}: {}", file.string(), error.code().message());
  }
  ingot::check_writable(file);
}

void TuningRecords::store(const fs::path& file, const std::string& processor, const Decisions& decisions) {
  check_writable(file);
  // The file is replaced atomically, so writers lock its folder, and readers need no lock.
  const runtime::Descriptor lock(::open(folder_of(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ::flock(lock.number(), LOCK_EX);

  TuningRecords records = read(file);
  records.by_processor_[processor] = overlaid(records.decisions_for(processor), decisions);
  const nlohmann::json contents{{version_key, version}, {"processors", records.by_processor_}};
  const std::string text = contents.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  write_file(file, std::as_bytes(std::span(text)));
}

Decisions TuningRecords::decisions_for(const std::string& processor) const {
  const auto found = by_processor_.find(processor);
  return found == by_processor_.end() ? Decisions() : found->second;
}

}  // namespace ingot::driver
