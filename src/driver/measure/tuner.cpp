// A *choice* (`loops::Choice`) is a point at which a compile picks one of several candidates, and its *topic*
// is the kind of question that it answers. A *decision* names the candidate to pick.
//
// The search is coordinate descent, in which each topic is a coordinate, for all of a model's choices at
// once:
//
//   for each topic, in the order in which a compile meets them
//     for each round
//       compile the whole model with the next untried candidate of every choice on that topic
//       time it against the model as it was when the topic began; each choice is judged by its own kernels
//     adopt the winners
//   keep them only if the whole model is faster
//
// So a topic takes as many rounds as one choice has candidates, however large the model is. Candidates are
// timed within the model because a kernel's time depends on what the other kernels leave in the caches.
#include "driver/measure/tuner.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "support/containers.hpp"

namespace ingot::measure {
namespace {

using driver::Decisions;

/// A candidate must be faster by this fraction to win.
/// The addresses that a trial's memory happens to get can change its time by this much, on every run.
constexpr double least_gain = 0.02;

/// The state of the search for one choice.
struct Search {
  Labels nodes;
  std::deque<std::string> untried;
  std::optional<std::string> winner;
  double best_ratio = 1;
};

/// The searches on one topic, by `Choice::key`. Progress messages call each key a subject.
using Searches = std::map<std::string, Search>;

Searches searches_in(const Trial& trial, loops::Topic topic, const Decisions& decisions) {
  Searches searches;
  for (const loops::Choice& choice : trial.choices) {
    if (choice.topic != topic) continue;
    Search& search = searches[choice.key];
    search.nodes = joined(std::move(search.nodes), choice.origins);
    search.untried.clear();
    for (const auto& [name, cost] : choice.candidates) search.untried.push_back(name);
    search.untried.erase(search.untried.begin() +
                         static_cast<std::ptrdiff_t>(driver::decided_candidate(decisions, choice)));
  }
  return searches;
}

class Tuner {
 public:
  Tuner(const TuningEnvironment& environment, const Decisions& known)
      : environment_(environment),
        known_(known),
        comparison_seconds_(std::min(environment.seconds_left() / 40, 2.0)) {
    const double before = environment.seconds_left();
    best_ = with_known_records_ = environment.compile(known);
    const double run_seconds = with_known_records_.run().whole;
    round_seconds_ =
        before - environment.seconds_left() + Comparison::expected_seconds(run_seconds, comparison_seconds_);
  }

  TuningReport tune() && {
    while (const std::optional<loops::Topic> topic = next_topic()) tune_topic(*topic);
    keep_winners_if_faster();
    return std::move(result_);
  }

 private:
  /// Returns the known decisions and the winners so far. `result_.stored` collects those winners, for the
  /// caller to store.
  Decisions decisions() const { return driver::overlaid(known_, result_.stored); }

  /// Returns the next topic and marks it as begun. Topics come in the order in which a compile meets them,
  /// since later choices depend on earlier ones.
  std::optional<loops::Topic> next_topic() {
    for (const loops::Choice& choice : best_.choices) {
      if (begun_topics_.insert(choice.topic).second) return choice.topic;
    }
    return std::nullopt;
  }

  /// Whether the budget covers three rounds: the next one, the compile of its winners, and the final
  /// comparison.
  bool has_time() const { return environment_.seconds_left() > 3 * round_seconds_; }

  /// Tries the candidates of a topic, adds the winners to the report, and recompiles `best_` with them.
  void tune_topic(loops::Topic topic) {
    Searches searches = searches_in(best_, topic, decisions());
    std::size_t rounds = 0;
    for (const auto& [key, search] : searches) {
      result_.alternatives += std::ssize(search.untried);
      rounds = std::max(rounds, search.untried.size());
    }
    const auto has_winner = [](const auto& entry) { return entry.second.winner.has_value(); };
    for (std::size_t round = 1; round <= rounds && has_time(); ++round) {
      run_round(topic, searches);
      environment_.report(fmt::format("{}, round {} of {}: {} of {} subjects improved, {:.0f} s left",
                                      topic_name(topic), round, rounds,
                                      std::ranges::count_if(searches, has_winner), searches.size(),
                                      std::max(environment_.seconds_left(), 0.0)));
    }
    for (const auto& [key, search] : searches) {
      if (search.winner) result_.stored[key][topic_name(topic)] = *search.winner;
    }
    if (std::ranges::any_of(searches, has_winner)) best_ = environment_.compile(decisions());
  }

  void run_round(loops::Topic topic, Searches& searches) {
    const double before = environment_.seconds_left();
    Decisions next = decisions();
    for (const auto& [key, search] : searches) {
      if (!search.untried.empty()) next[key][topic_name(topic)] = search.untried.front();
    }
    const Trial trial = environment_.compile(next);
    const Comparison comparison(best_, trial, comparison_seconds_);
    for (auto& [key, search] : searches) {
      if (search.untried.empty()) continue;
      const Ratio ratio = comparison.ratio_for(search.nodes);
      if (ratio.upper_bound < 1 - least_gain && ratio.median < search.best_ratio) {
        search.winner = search.untried.front();
        search.best_ratio = ratio.median;
      }
      search.untried.pop_front();
      ++result_.tried;
    }
    round_seconds_ = before - environment_.seconds_left();
  }

  /// Discards the winners unless they make the whole model faster, and puts the final times in the report.
  /// A kernel's gain may be chance, or be lost elsewhere, so the times of whole models decide.
  void keep_winners_if_faster() {
    environment_.report("comparing whole models");
    const bool was_tuned = std::ranges::any_of(with_known_records_.choices, [&](const loops::Choice& choice) {
      return driver::decided_candidate(known_, choice) != 0;
    });
    const Trial without_records = was_tuned ? environment_.compile({}) : with_known_records_;
    if (!result_.stored.empty()) {
      const bool beats_records =
          !was_tuned ||
          Comparison(with_known_records_, best_, comparison_seconds_).whole_ratio().upper_bound < 1;
      if (beats_records && measure_final_times(without_records, best_).upper_bound < 1) return;
      result_.stored.clear();
    }
    measure_final_times(without_records, with_known_records_);
    if (!was_tuned) result_.tuned_seconds = result_.untuned_seconds;
  }

  /// Compares two trials, writes their times to the report, and returns the ratio of tuned to untuned.
  Ratio measure_final_times(const Trial& untuned, const Trial& tuned) {
    const Comparison comparison(untuned, tuned, 2 * comparison_seconds_);
    result_.untuned_seconds = comparison.baseline_seconds();
    result_.tuned_seconds = result_.untuned_seconds * comparison.whole_ratio().median;
    return comparison.whole_ratio();
  }

  const TuningEnvironment& environment_;
  const Decisions& known_;
  /// The time for one comparison: a fortieth of the budget, and at most 2 seconds.
  double comparison_seconds_;
  double round_seconds_;
  /// The model as compiled with the known decisions alone.
  Trial with_known_records_;
  Trial best_;
  std::set<loops::Topic> begun_topics_;
  TuningReport result_;
};

}  // namespace

TuningReport tune(const TuningEnvironment& environment, const Decisions& known) {
  return Tuner(environment, known).tune();
}

}  // namespace ingot::measure
