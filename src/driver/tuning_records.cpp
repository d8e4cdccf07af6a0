#include "driver/tuning_records.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "backend/cpu/target.hpp"
#include "driver/environment.hpp"
#include "runtime/system/descriptor.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;

constexpr const char* version_key = "ingot_tuning_version";
constexpr std::int64_t version = 1;

/// `cpu` is another processor on each machine that shares the file.
std::string processor_of(const cpu::Target& target) {
  return target.name == "cpu" ? "cpu:" + target.tuning : target.name;
}

fs::path folder_of(const fs::path& file) { return fs::absolute(follow_links(file)).parent_path(); }

}  // namespace

std::size_t choose(const Answers& answers, const cpu::Question& question) {
  const auto topics = answers.find(question.subject);
  if (topics == answers.end() || !topics->second.contains(question.topic)) return 0;
  const auto found = std::ranges::find(question.answers, topics->second.at(question.topic));
  return found == question.answers.end() ? 0 : found - question.answers.begin();
}

Answers overlaid(Answers answers, const Answers& newer) {
  for (const auto& [subject, topics] : newer) {
    for (const auto& [topic, answer] : topics) answers[subject][topic] = answer;
  }
  return answers;
}

std::optional<fs::path> TuningRecords::default_file() {
  const std::string_view named = environment_variable("INGOT_TUNING");
  if (named == "0") return std::nullopt;
  if (!named.empty()) return named;
  const std::optional<Folders> folders = Folders::from_environment();
  return folders ? std::optional(folders->records / "tuning.json") : std::nullopt;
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

void TuningRecords::store(const fs::path& file, const cpu::Target& target, const Answers& answers) {
  check_writable(file);
  // The file is replaced, not rewritten, so it is on its folder that writers take turns. Readers need not.
  const runtime::Descriptor turn(::open(folder_of(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ::flock(turn.number(), LOCK_EX);

  TuningRecords records = read(file);
  records.by_processor_[processor_of(target)] = overlaid(records.answers_for(target), answers);
  const nlohmann::json contents{{version_key, version}, {"processors", records.by_processor_}};
  const std::string text = contents.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  write_file(file, std::as_bytes(std::span(text)));
}

Answers TuningRecords::answers_for(const cpu::Target& target) const {
  const auto found = by_processor_.find(processor_of(target));
  return found == by_processor_.end() ? Answers() : found->second;
}

}  // namespace ingot::driver
