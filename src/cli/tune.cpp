// `ingot tune` autotunes a model, and reports what it has recorded.
#include <atomic>
#include <csignal>

#include "cli/inputs.hpp"

namespace ingot::cli {
namespace {

/// While this exists, the first SIGINT only sets a flag. A second one ends the process.
class InterruptScope {
 public:
  InterruptScope() {
    was_interrupted() = false;
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { was_interrupted() = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    ::sigaction(SIGINT, &action, &earlier_);
  }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() { ::sigaction(SIGINT, &earlier_, nullptr); }

  static std::atomic<bool>& was_interrupted() {
    static constinit std::atomic<bool> flag = false;
    return flag;
  }

 private:
  struct sigaction earlier_{};
};

Json tune_and_store(const Request& request) {
  const Workload workload(request);
  const InterruptScope interrupts;
  const TuningReport report =
      ingot::tune(workload.program, workload.inputs, workload.options,
                  {.seconds = request.tuning_seconds,
                   .should_finish = [] { return InterruptScope::was_interrupted().load(); },
                   .log = [&](const std::string& line) { workload.progress.log(line); }});
  return {{"inputs", describe_inputs(workload.ports, workload.inputs)},
          {"threads", report.threads},
          {"alternatives", report.alternatives},
          {"tried", report.tried},
          {"untuned_seconds", report.untuned_seconds},
          {"tuned_seconds", report.tuned_seconds},
          {"speedup", report.untuned_seconds / report.tuned_seconds},
          {"file", report.file.string()},
          {"stored", report.stored}};
}

}  // namespace

void tune(const Request& request) {
  const Json report = tune_and_store(request);
  if (request.json) return print_json(report);

  // Each key of `stored` has a decision for each of its topics, which are kinds of choice.
  std::size_t stored = 0;
  for (const Json& topics : report.at("stored")) stored += topics.size();
  print(list_conditions(report) +
        labelled("tried", fmt::format("{} of {} other candidates", report.at("tried").dump(),
                                      report.at("alternatives").dump())) +
        labelled("untuned", format_seconds(report.at("untuned_seconds"))) +
        labelled("tuned", fmt::format("{}, {:.2f} times as fast", format_seconds(report.at("tuned_seconds")),
                                      report.at("speedup").get<double>())) +
        labelled("stored", stored == 0
                               ? "nothing, since no new candidate made the model faster"
                               : fmt::format("{} in {}", stored, report.at("file").get<std::string>())));
}

}  // namespace ingot::cli
