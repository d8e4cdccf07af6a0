#include <atomic>
#include <csignal>

#include "api/internals.hpp"
#include "cli/json.hpp"
#include "cli/workload.hpp"
#include "driver/measure/tuner.hpp"
#include "driver/measure/variants.hpp"

namespace ingot::cli {
namespace {

/// While this lasts, the first interrupt is only noted. A second one ends the process.
class Interruption {
 public:
  Interruption() {
    has_come() = false;
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { has_come() = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    ::sigaction(SIGINT, &action, &earlier_);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() { ::sigaction(SIGINT, &earlier_, nullptr); }

  static std::atomic<bool>& has_come() {
    static constinit std::atomic<bool> flag = false;
    return flag;
  }

 private:
  struct sigaction earlier_{};
};

Json tune_and_store(Request request) {
  const auto start = measure::Clock::now();
  const std::optional<std::filesystem::path> file = api::tuning_file(request.options);
  if (!file) fail("tuning records are turned off or have no place; name a file with --tuning");
  request.options.tuning = false;  // which would refuse a file that is yet to be made
  const driver::TuningRecords records = driver::TuningRecords::read(*file);
  const Workload workload(request);
  const cpu::Target& processor = workload.pipeline.target->cpu_for("`ingot tune`");
  const std::vector<runtime::Input> inputs = api::as_inputs(workload.inputs);
  driver::TuningRecords::check_writable(*file);

  const Interruption interruption;
  const measure::Laboratory laboratory{
      .compile =
          [&](const driver::Answers& answers) {
            measure::Variant variant = measure::compile_variant(workload.program, workload.options, answers,
                                                                inputs, workload.threads);
            workload.source.progress("timing");
            return variant;
          },
      .seconds_left =
          [&] { return Interruption::has_come() ? 0 : request.budget - measure::seconds_since(start); },
      .report = [&](const std::string& line) { workload.source.progress.say(line); }};
  const measure::Tuning tuning = measure::tune(laboratory, records.answers_for(processor));
  if (!tuning.found.empty()) driver::TuningRecords::store(*file, processor, tuning.found);

  return {{"inputs", workload.describe_inputs()},
          {"threads", workload.threads},
          {"alternatives", tuning.alternatives},
          {"tried", tuning.tried},
          {"untuned_seconds", tuning.untuned_seconds},
          {"tuned_seconds", tuning.tuned_seconds},
          {"speedup", tuning.untuned_seconds / tuning.tuned_seconds},
          {"file", file->string()},
          {"stored", tuning.found}};
}

}  // namespace

void tune(const Request& request) {
  const Json report = tune_and_store(request);
  if (request.json) return print_json(report);

  std::size_t stored = 0;
  for (const Json& topics : report.at("stored")) stored += topics.size();
  print(setting_of(report) +
        labelled("tried", fmt::format("{} of {} other answers", report.at("tried").dump(),
                                      report.at("alternatives").dump())) +
        labelled("untuned", format_seconds(report.at("untuned_seconds"))) +
        labelled("tuned", fmt::format("{}, {:.2f} times as fast", format_seconds(report.at("tuned_seconds")),
                                      report.at("speedup").get<double>())) +
        labelled("stored", stored == 0
                               ? "nothing, since no new answer made the model faster"
                               : fmt::format("{} in {}", stored, report.at("file").get<std::string>())));
}

}  // namespace ingot::cli
