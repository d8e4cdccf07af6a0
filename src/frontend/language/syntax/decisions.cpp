// Compiles pattern matching to a decision tree, as in Maranget's "Compiling Pattern Matching to Good Decision
// Trees", with the first-row heuristic.
//
//   arms:  (true, 0) => a,  (true, _) => b,  _ => c
//   tree:  split the tuple into (p, n);  if p { if n == 0 { a } else { b } } else { c }
//
// The arms that can still match are the candidates, each with the tests that it has yet to pass. The tree
// makes the first test of the first candidate, and each outcome continues with the candidates that agree with
// it.
#include "frontend/language/syntax/stages.hpp"

namespace ingot::language {
namespace {

struct Test {
  std::size_t slot;
  const Pattern* pattern;
};

struct Binding {
  const Binder* name;
  std::size_t slot;
};

struct Candidate {
  std::size_t arm = 0;
  std::vector<Binding> bindings;
  std::vector<Test> tests;

  /// Adds the binding or the test that matches `pattern` against the value in `slot`.
  void add_pattern(const Pattern& pattern, std::size_t slot) {
    if (pattern.kind == Pattern::Kind::name) bindings.push_back({&pattern.binder, slot});
    if (pattern.kind >= Pattern::Kind::tuple) tests.push_back({slot, &pattern});
  }
};

/// One outcome of a test: how such a value is printed, and which patterns accept it.
struct TestOutcome {
  std::string head;
  std::size_t parts;
  FunctionRef<bool(const Pattern&)> agrees;
  /// Whether the patterns that agree must still be tested. After "not 1", for example, the pattern 2 must be.
  bool is_open = false;
};

std::string describe(const Pattern& pattern) {
  if (pattern.kind == Pattern::Kind::tuple) return "a tuple of " + counted(pattern.parts.size(), "item");
  if (pattern.kind == Pattern::Kind::constructor) return "the type " + pattern.variant->owner->name;
  return pattern.kind == Pattern::Kind::boolean ? "a boolean" : "an integer";
}

class MatchCompiler {
 public:
  MatchCompiler(std::vector<syntax::Arm>& arms, Budget& budget) : arms_(arms), budget_(budget) {}

  Decision run() && {
    std::vector<Candidate> candidates(arms_.size());
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
      candidates[arm].arm = arm;
      candidates[arm].add_pattern(arms_[arm].pattern, 0);
    }
    Decision decision = decide(candidates);
    for (const syntax::Arm& arm : arms_) {
      if (arm.leaves == 0) fail_at(arm.pattern.binder.place, "earlier arms make this arm unreachable");
    }
    return decision;
  }

 private:
  /// What the tests on the current path have established about a slot. It serves to print a missing case.
  struct Finding {
    std::string head = "_";
    std::size_t first_part = 0;
    std::size_t parts = 0;
  };

  std::string spell(std::size_t slot) const {
    const Finding& found = findings_[slot];
    std::vector<std::string> parts;
    parts.reserve(found.parts);
    for (std::size_t i = 0; i < found.parts; ++i) parts.push_back(spell(found.first_part + i));
    return parts.empty() ? found.head : fmt::format("{}({})", found.head, join(parts));
  }

  Decision compile_outcome(const std::vector<Candidate>& candidates, const Test& test,
                           const TestOutcome& outcome) {
    const std::size_t first = findings_.size();
    std::vector<Candidate> remaining;
    for (Candidate candidate : candidates) {
      const auto level = budget_.descend();
      if (const auto own = std::ranges::find(candidate.tests, test.slot, &Test::slot);
          own != candidate.tests.end()) {
        const Pattern& pattern = *own->pattern;
        if (describe(pattern) != describe(*test.pattern)) {
          fail_at(pattern.binder.place, "this pattern is for {}, and an earlier one for {}",
                  describe(pattern), describe(*test.pattern));
        }
        if (!outcome.agrees(pattern)) continue;
        if (!outcome.is_open) candidate.tests.erase(own);
        for (std::size_t i = 0; i < outcome.parts; ++i) candidate.add_pattern(pattern.parts[i], first + i);
      }
      remaining.push_back(std::move(candidate));
    }
    findings_.resize(first + outcome.parts);
    findings_[test.slot] = {outcome.head, first, outcome.parts};
    Decision decision = decide(remaining);
    findings_.resize(first);
    findings_[test.slot] = {};
    return decision;
  }

  /// Returns a leaf for the candidate, and updates the `leaves` and `names` of its arm.
  Decision make_leaf(const Candidate& candidate) {
    syntax::Arm& arm = arms_[candidate.arm];
    if (arm.leaves++ == 0)
      arm.names = mapped(candidate.bindings, [](const Binding& binding) { return binding.name; });
    return {.arm = candidate.arm, .named_slots = mapped(arm.names, [&](const Binder* name) {
                                    return std::ranges::find(candidate.bindings, name, &Binding::name)->slot;
                                  })};
  }

  Decision decide(const std::vector<Candidate>& candidates) {
    const auto level = budget_.descend();
    if (candidates.empty()) fail("this match has no arm for {}", spell(0));
    if (candidates.front().tests.empty()) return make_leaf(candidates.front());
    const Test test = candidates.front().tests.front();
    const Pattern& pattern = *test.pattern;
    Decision decision{&pattern, test.slot};
    const auto add = [&](const TestOutcome& outcome) {
      decision.outcomes.push_back(compile_outcome(candidates, test, outcome));
    };
    const auto is_equal = [&](const Pattern& other) { return other.number == pattern.number; };
    const auto is_unequal = [&](const Pattern& other) { return other.number != pattern.number; };
    if (pattern.kind == Pattern::Kind::tuple) {
      add({"", pattern.parts.size(), is_equal});
    } else if (pattern.kind == Pattern::Kind::constructor) {
      for (const Variant& variant : pattern.variant->owner->variants)
        add({variant.name, variant.fields.size(),
             [&](const Pattern& other) { return other.variant == &variant; }});
    } else if (pattern.kind == Pattern::Kind::boolean) {
      add({fmt::format("{}", pattern.number != 0), 0, is_equal});
      add({fmt::format("{}", pattern.number == 0), 0, is_unequal});
    } else {
      add({std::to_string(pattern.number), 0, is_equal});
      add({"_", 0, is_unequal, true});
    }
    return decision;
  }

  std::vector<syntax::Arm>& arms_;
  Budget& budget_;
  std::vector<Finding> findings_{1};
};

}  // namespace

Decision decide(std::vector<syntax::Arm>& arms, Budget& budget) { return MatchCompiler(arms, budget).run(); }

}  // namespace ingot::language
