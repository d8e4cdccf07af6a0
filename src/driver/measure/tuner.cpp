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

/// The addresses that a trial's memory happens to get can change its time by this much, on every run.
constexpr double least_gain = 0.02;

/// The state of the search for one choice.
struct Search {
  Labels nodes;
  std::deque<std::string> untried;
  std::optional<std::string> winner;
  double best_ratio = 1;
};

/// The searches on one topic, by the choice's key.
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
    best_ = original_ = environment.compile(known);
    const double run_seconds = original_.run().whole;
    round_seconds_ =
        before - environment.seconds_left() + Comparison::expected_seconds(run_seconds, comparison_seconds_);
  }

  TuningReport tune() && {
    while (const std::optional<loops::Topic> topic = next_topic()) settle(*topic);
    conclude();
    return std::move(result_);
  }

 private:
  Decisions decisions() const { return driver::overlaid(known_, result_.stored); }

  /// Returns topics in the order in which a compile meets them, since later choices depend on earlier ones.
  std::optional<loops::Topic> next_topic() {
    for (const loops::Choice& choice : best_.choices) {
      if (begun_.insert(choice.topic).second) return choice.topic;
    }
    return std::nullopt;
  }

  /// After a round there must be time to compile its winners and to compare whole models.
  bool has_time() const { return environment_.seconds_left() > 3 * round_seconds_; }

  void settle(loops::Topic topic) {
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
      if (ratio.bound < 1 - least_gain && ratio.median < search.best_ratio) {
        search.winner = search.untried.front();
        search.best_ratio = ratio.median;
      }
      search.untried.pop_front();
      ++result_.tried;
    }
    round_seconds_ = before - environment_.seconds_left();
  }

  /// A kernel's gain may be chance, or be lost elsewhere, so the times of whole models decide.
  void conclude() {
    environment_.report("comparing whole models");
    const bool was_tuned = std::ranges::any_of(original_.choices, [&](const loops::Choice& choice) {
      return driver::decided_candidate(known_, choice) != 0;
    });
    const Trial untuned = was_tuned ? environment_.compile({}) : original_;
    if (!result_.stored.empty()) {
      const bool beats_records =
          !was_tuned || Comparison(original_, best_, comparison_seconds_).whole_ratio().bound < 1;
      if (beats_records && time_against(untuned, best_).bound < 1) return;
      result_.stored.clear();
    }
    time_against(untuned, original_);
    if (!was_tuned) result_.tuned_seconds = result_.untuned_seconds;
  }

  Ratio time_against(const Trial& untuned, const Trial& tuned) {
    const Comparison comparison(untuned, tuned, 2 * comparison_seconds_);
    result_.untuned_seconds = comparison.baseline_seconds();
    result_.tuned_seconds = result_.untuned_seconds * comparison.whole_ratio().median;
    return comparison.whole_ratio();
  }

  const TuningEnvironment& environment_;
  const Decisions& known_;
  double comparison_seconds_;
  double round_seconds_;
  Trial original_;
  Trial best_;
  std::set<loops::Topic> begun_;
  TuningReport result_;
};

}  // namespace

TuningReport tune(const TuningEnvironment& environment, const Decisions& known) {
  return Tuner(environment, known).tune();
}

}  // namespace ingot::measure
