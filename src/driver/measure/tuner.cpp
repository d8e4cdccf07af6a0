// A kernel's time depends on what the rest of the model leaves in the caches, so answers are timed in place.
// Topics are settled one after another. Each round compiles the whole model with the next answer for every
// subject at once, and compares it with the model as it was when the topic began; each subject is judged by
// its own kernels. So the rounds are as many as one question's answers, however large the model is.
#include "driver/measure/tuner.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "support/containers.hpp"

namespace ingot::measure {
namespace {

using driver::Answers;

/// Where a compile's memory happens to lie can make this much difference, on every run.
constexpr double least_gain = 0.02;

/// One subject's question.
struct Contest {
  Labels nodes;
  std::deque<std::string> untried;
  std::optional<std::string> winner;
  double best_ratio = 1;
};

using Contests = std::map<std::string, Contest>;

Contests contests_in(const Variant& variant, const std::string& topic, const Answers& answers) {
  Contests contests;
  for (const cpu::Question& question : variant.questions) {
    if (question.topic != topic) continue;
    Contest& contest = contests[question.subject];
    contest.nodes = joined(std::move(contest.nodes), question.origins);
    contest.untried.assign(question.answers.begin(), question.answers.end());
    contest.untried.erase(contest.untried.begin() +
                          static_cast<std::ptrdiff_t>(driver::choose(answers, question)));
  }
  return contests;
}

class Tuner {
 public:
  Tuner(const Laboratory& laboratory, const Answers& known)
      : laboratory_(laboratory),
        known_(known),
        comparison_seconds_(std::min(laboratory.seconds_left() / 40, 2.0)) {
    const double before = laboratory.seconds_left();
    best_ = original_ = laboratory.compile(known);
    const double run_seconds = original_.run().whole;
    round_seconds_ =
        before - laboratory.seconds_left() + Comparison::expected_seconds(run_seconds, comparison_seconds_);
  }

  Tuning tune() && {
    while (const std::optional<std::string> topic = next_topic()) settle(*topic);
    conclude();
    return std::move(result_);
  }

 private:
  Answers answers() const { return driver::overlaid(known_, result_.found); }

  /// In the order in which a compile asks, since later questions depend on earlier answers.
  std::optional<std::string> next_topic() {
    for (const cpu::Question& question : best_.questions) {
      if (begun_.insert(question.topic).second) return question.topic;
    }
    return std::nullopt;
  }

  /// After a round there must be time to compile its winners and to compare whole models.
  bool has_time() const { return laboratory_.seconds_left() > 3 * round_seconds_; }

  void settle(const std::string& topic) {
    Contests contests = contests_in(best_, topic, answers());
    std::size_t rounds = 0;
    for (const auto& [subject, contest] : contests) {
      result_.alternatives += std::ssize(contest.untried);
      rounds = std::max(rounds, contest.untried.size());
    }
    const auto has_winner = [](const auto& entry) { return entry.second.winner.has_value(); };
    for (std::size_t round = 1; round <= rounds && has_time(); ++round) {
      play_round(topic, contests);
      laboratory_.report(fmt::format("{}, round {} of {}: {} of {} subjects improved, {:.0f} s left", topic,
                                     round, rounds, std::ranges::count_if(contests, has_winner),
                                     contests.size(), std::max(laboratory_.seconds_left(), 0.0)));
    }
    for (const auto& [subject, contest] : contests) {
      if (contest.winner) result_.found[subject][topic] = *contest.winner;
    }
    if (std::ranges::any_of(contests, has_winner)) best_ = laboratory_.compile(answers());
  }

  void play_round(const std::string& topic, Contests& contests) {
    const double before = laboratory_.seconds_left();
    Answers next = answers();
    for (const auto& [subject, contest] : contests) {
      if (!contest.untried.empty()) next[subject][topic] = contest.untried.front();
    }
    const Variant trial = laboratory_.compile(next);
    const Comparison comparison(best_, trial, comparison_seconds_);
    for (auto& [subject, contest] : contests) {
      if (contest.untried.empty()) continue;
      const Ratio ratio = comparison.of_nodes(contest.nodes);
      if (ratio.bound < 1 - least_gain && ratio.median < contest.best_ratio) {
        contest.winner = contest.untried.front();
        contest.best_ratio = ratio.median;
      }
      contest.untried.pop_front();
      ++result_.tried;
    }
    round_seconds_ = before - laboratory_.seconds_left();
  }

  /// Gains of kernels may be chance, or be lost elsewhere, so only whole models decide.
  void conclude() {
    laboratory_.report("comparing whole models");
    const bool was_tuned = std::ranges::any_of(original_.questions, [&](const cpu::Question& question) {
      return driver::choose(known_, question) != 0;
    });
    const Variant untuned = was_tuned ? laboratory_.compile({}) : original_;
    if (!result_.found.empty()) {
      const bool beats_records =
          !was_tuned || Comparison(original_, best_, comparison_seconds_).of_whole().bound < 1;
      if (beats_records && time_against(untuned, best_).bound < 1) return;
      result_.found.clear();
    }
    time_against(untuned, original_);
    if (!was_tuned) result_.tuned_seconds = result_.untuned_seconds;
  }

  Ratio time_against(const Variant& untuned, const Variant& tuned) {
    const Comparison comparison(untuned, tuned, 2 * comparison_seconds_);
    result_.untuned_seconds = comparison.reference_seconds();
    result_.tuned_seconds = result_.untuned_seconds * comparison.of_whole().median;
    return comparison.of_whole();
  }

  const Laboratory& laboratory_;
  const Answers& known_;
  double comparison_seconds_;
  double round_seconds_;
  Variant original_;
  Variant best_;
  std::set<std::string> begun_;
  Tuning result_;
};

}  // namespace

Tuning tune(const Laboratory& laboratory, const Answers& known) { return Tuner(laboratory, known).tune(); }

}  // namespace ingot::measure
