// The tuner on a machine whose times are made up, and on whose clock only the tuner's own work counts.
#include "driver/measure/tuner.hpp"

#include <gtest/gtest.h>

#include <random>

namespace ingot::measure {
namespace {

using driver::Decisions;

class Machine {
 public:
  /// The seconds of a subject's kernel for each candidate, which is named by its number. A subject whose
  /// algorithm is 1 is then asked for its blocks, which scale those.
  std::map<std::string, std::vector<double>> algorithms;
  std::vector<double> blocks{1, 1.1, 0.5};
  /// Changes a compile's kernels and their times.
  std::function<void(const Decisions&, Trial&, Timing&)> twist = [](const Decisions&, Trial&, Timing&) {};
  double noise = 0.01;
  double seconds_left = 1000;
  int compiles = 0;
  /// The budget is gone after this many reports.
  int patience = -1;

  TuningReport tune(const Decisions& known = {}) {
    return measure::tune({.compile = [this](const Decisions& decisions) { return compile(decisions); },
                          .seconds_left = [this] { return patience == 0 ? 0 : seconds_left; },
                          .report = [this](const std::string&) { patience -= patience > 0 ? 1 : 0; }},
                         known);
  }

 private:
  Trial compile(const Decisions& decisions) {
    ++compiles;
    seconds_left -= 5;
    Trial trial;
    Timing timing{};
    const auto ask = [&](loops::Topic topic, const std::string& subject, const std::vector<double>& costs) {
      loops::Choice& choice = trial.choices.emplace_back(
          loops::Choice{topic, subject, subject, {.operands = DType::f32}, {}, {subject}});
      for (std::size_t i = 0; i < costs.size(); ++i) choice.candidates.push_back({std::to_string(i), 1});
      return driver::decided_candidate(decisions, choice);
    };
    for (const auto& [subject, costs] : algorithms) {
      const std::size_t algorithm = ask(loops::Topic::algorithm, subject, costs);
      trial.kernels.push_back({subject});
      timing.kernels.push_back(costs[algorithm] *
                               (algorithm == 1 ? blocks[ask(loops::Topic::blocks, subject, blocks)] : 1));
    }
    twist(decisions, trial, timing);
    trial.run = [this, timing] {
      Timing noisy = timing;
      for (double& seconds : noisy.kernels) {
        seconds *= std::uniform_real_distribution(1 - noise, 1 + noise)(random_);
        noisy.whole += seconds;
      }
      seconds_left -= noisy.whole;
      return noisy;
    };
    return trial;
  }

  std::mt19937 random_{0};
};

bool says(const Decisions& decisions, const std::string& subject, const std::string& algorithm) {
  return decisions.contains(subject) && decisions.at(subject).at("algorithm") == algorithm;
}

TEST(Tuner, SettlesEachTopicForAllSubjectsAtOnce) {
  Machine machine;
  machine.algorithms = {{"a", {0.1, 0.08}}, {"b", {0.1, 0.2, 0.05, 0.07}}, {"c", {0.1, 0.3, 0.11}}};
  const TuningReport tuning = machine.tune();
  EXPECT_EQ(tuning.stored,
            (Decisions{{"a", {{"algorithm", "1"}, {"blocks", "2"}}}, {"b", {{"algorithm", "2"}}}}));
  EXPECT_EQ(tuning.tried, 8);
  EXPECT_EQ(tuning.alternatives, 8);
  EXPECT_EQ(machine.compiles, 1 + (3 + 1) + (2 + 1));
  EXPECT_NEAR(tuning.untuned_seconds, 0.3, 0.005);
  EXPECT_NEAR(tuning.tuned_seconds, 0.19, 0.005);
}

TEST(Tuner, TakesNoNoiseForAGain) {
  Machine machine;
  machine.noise = 0.05;
  for (const char* subject : {"a", "b", "c", "d"})
    machine.algorithms[subject] = {0.01, 0.02, 0.01, 0.01, 0.01};
  const TuningReport tuning = machine.tune();
  EXPECT_EQ(tuning.stored, Decisions());
  EXPECT_EQ(tuning.tuned_seconds, tuning.untuned_seconds);
}

TEST(Tuner, FollowsWorkThatMovesToAnotherKernel) {
  Machine machine;
  machine.algorithms = {{"a", {0.1, 1, 0.05}}, {"b", {0.1, 1, 0.05}}};
  machine.twist = [](const Decisions& decisions, Trial& trial, Timing& timing) {
    if (says(decisions, "a", "2")) {
      trial.kernels.push_back({"epilogue"});
      timing.kernels.push_back(0.06);
    } else {
      trial.kernels[0].emplace_back("epilogue");
    }
  };
  EXPECT_EQ(machine.tune().stored, (Decisions{{"b", {{"algorithm", "2"}}}}));
}

TEST(Tuner, KeepsNothingIfTheWholeModelIsSlower) {
  Machine machine;
  machine.algorithms = {{"a", {0.1, 1, 0.05}}};
  machine.twist = [](const Decisions& decisions, Trial&, Timing& timing) {
    timing.whole = says(decisions, "a", "2") ? 0.06 : 0;
  };
  EXPECT_EQ(machine.tune().stored, Decisions());
}

TEST(Tuner, ImprovesOnKnownDecisionsAndTakesBackBadOnes) {
  Machine machine;
  machine.algorithms = {{"a", {0.1, 1, 0.05}}, {"b", {0.1, 1, 0.2}}};
  const TuningReport tuning = machine.tune({{"a", {{"algorithm", "2"}}}, {"b", {{"algorithm", "2"}}}});
  EXPECT_EQ(tuning.stored, (Decisions{{"b", {{"algorithm", "0"}}}}));
  EXPECT_NEAR(tuning.untuned_seconds, 0.2, 0.005);
  EXPECT_NEAR(tuning.tuned_seconds, 0.15, 0.005);
}

TEST(Tuner, StaysInsideAnyBudgetThatAllowsOneCompile) {
  for (int budget = 10; budget < 100; budget += 3) {
    Machine machine;
    machine.seconds_left = budget;
    machine.algorithms = {{"a", {0.1, 0.09, 0.08, 0.07, 0.06, 0.05, 0.04, 0.03}}};
    const TuningReport tuning = machine.tune();
    EXPECT_GE(machine.seconds_left, 0) << budget;
    EXPECT_EQ(tuning.stored.empty(), tuning.tried == 0) << budget;
  }
}

TEST(Tuner, KeepsWhatItFoundBeforeAnInterruption) {
  Machine machine;
  machine.algorithms = {{"a", {0.1, 0.08, 0.01}}};
  machine.patience = 1;
  const TuningReport tuning = machine.tune();
  EXPECT_EQ(tuning.stored, (Decisions{{"a", {{"algorithm", "1"}}}}));
  EXPECT_EQ(tuning.tried, 1);
  EXPECT_EQ(tuning.alternatives, 4);
}

}  // namespace
}  // namespace ingot::measure
