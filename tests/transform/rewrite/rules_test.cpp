// Tests the matcher and the rewriter, and holds each algebraic rule in the tables to the exactness that it
// claims.
#include "transform/rules.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/reductions.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::passes {
namespace {

using namespace wildcards;
using Kind = Pattern::Kind;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::int64_t side = 16;

/// Every dtype but f8e8m0, which has no sign and no zero, so that even `negate` gives NaN.
std::vector<DType> dtypes() {
  std::vector<DType> all;
  for (auto number = static_cast<int>(DType::boolean); number <= static_cast<int>(DType::u2); ++number)
    all.push_back(static_cast<DType>(number));
  std::erase(all, DType::f8e8m0);
  return all;
}

/// A random program that a pattern stands for, with inputs that mix ordinary and awkward values.
class Instance {
 public:
  Instance(DType dtype, unsigned seed) : dtype_(dtype), random_(seed) {}

  /// Builds the pattern. Throws if its operators do not take the dtype, or the shapes that were drawn.
  Term build(const Pattern& pattern, bool is_condition = false) {
    for (const auto& [earlier, term] : built_) {
      if (earlier == pattern && pattern->kind != Kind::number) return term;
    }
    const Term term = pattern->kind == Kind::operation ? operation_of(pattern) : leaf(pattern, is_condition);
    built_.emplace_back(pattern, term);
    return term;
  }

  std::vector<Tensor> evaluate(const Terms& results) {
    builder_.yield(results);
    return interpreter::run(function_, inputs_);
  }

 private:
  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[random_() % items.size()];
  }

  Term operation_of(const Pattern& pattern) {
    Terms operands;
    for (const Pattern& operand : pattern->operands)
      operands.push_back(build(operand, pattern->name == "select" && operands.empty()));
    graph::Op op = pattern->op != nullptr
                       ? pattern->op
                       : *std::ranges::find_if(ops::all_operators(),
                                               [&](const graph::Op& each) { return pattern.admits(*each); });
    if (const auto* reduction = dynamic_cast<const ops::Reduce*>(op.get()))
      op = std::make_shared<ops::Reduce>(reduction->how, Integers{1});
    if (op->name() == ops::RmsNorm::mnemonic) op = std::make_shared<ops::RmsNorm>(1);
    return builder_.term(builder_.insert(op, operands).result());
  }

  Term leaf(const Pattern& pattern, bool is_condition) {
    if (pattern->kind == Kind::wildcard) {
      inputs_.push_back(values(pick<Integers>({{side, side}, {side, 1}, {1, side}})));
      return builder_.term(function_.add_input(std::string(pattern->name), inputs_.back().type()));
    }
    const double number = pattern->kind == Kind::number ? pattern->number : any_number();
    return ops::constant(builder_, Tensor::of_reals(is_condition ? DType::boolean : dtype_, {}, {number}));
  }

  /// Draws a number for a wildcard. `1 / side` makes a row's sum its mean.
  double any_number() {
    if (!is_float(dtype_)) return pick<double>({0, 1, 2, 3, 4});
    const double two_to_any = std::ldexp(1, static_cast<int>(random_() % 300) - 150);
    return pick<double>({1.0 / side, 1.0 / side, 0, 3, 4, -2, 1e-5, 0x1p-9, 0x1p-16, two_to_any, two_to_any});
  }

  /// Draws a tensor. Every other row has only ordinary values, so that some reductions are finite.
  Tensor values(const Integers& shape) {
    const Integers positions = count_from(0, shape[0] * shape[1]);
    const auto is_awkward = [&](std::int64_t position) {
      return position / shape[1] % 2 == 0 && random_() % 2 == 0;
    };
    if (!is_float(dtype_)) {
      const std::int64_t top_bit = std::int64_t{1} << (traits(dtype_).bits - 1);
      return Tensor::of_integers(dtype_, shape, mapped(positions, [&](std::int64_t position) {
                                   return is_awkward(position)
                                              ? pick<std::int64_t>({0, 1, -1, top_bit, ~top_bit})
                                              : static_cast<std::int64_t>(random_() % 200) - 100;
                                 }));
    }
    const double most = highest_value(dtype_);
    const double tiny = dtype_ == DType::f64   ? 0x1p-1074
                        : dtype_ == DType::f32 ? 0x1p-149
                                               : decode_narrow(dtype_, 1);
    return Tensor::of_reals(dtype_, shape, mapped(positions, [&](std::int64_t position) {
                              const double size = is_awkward(position)
                                                      ? pick<double>({0, std::nan(""), infinity, most,
                                                                      std::sqrt(most), tiny, 3 * tiny, 100})
                                                      : static_cast<double>(random_() % 100'000) / 25'000;
                              return random_() % 2 == 0 ? size : -size;
                            }));
  }

  DType dtype_;
  std::mt19937 random_;
  graph::Function function_;
  graph::Builder builder_{*function_.body};
  std::vector<Tensor> inputs_;
  std::vector<std::pair<Pattern, Term>> built_;
};

/// Whether one element of a replacement is as close to the original as its rule claims.
bool keeps_claim(const Rule& rule, DType dtype, double before, double after) {
  if (std::isnan(before) || std::isnan(after)) return std::isnan(before) && std::isnan(after);
  if (rule.exactness.is_exact() || std::isinf(before) || std::isinf(after))
    return before == after && std::signbit(before) == std::signbit(after);
  const double ulp = std::ldexp(1, -traits(dtype).fraction_bits);
  // A written-out formula such as 1 + tanh(u) cancels, so its own error is absolute.
  if (rule.pattern->is_approximate) return std::abs(after - before) <= 16 * ulp * (std::abs(before) + 1);
  const double subnormal = is_narrow(dtype)      ? decode_narrow(dtype, 1)
                           : dtype == DType::f32 ? 0x1p-149
                                                 : 0x1p-1074;
  return std::abs(after - before) <= (2 * ulp * std::abs(before)) + subnormal;
}

bool has_number_wildcard(const Pattern& pattern) {
  return pattern->kind == Kind::number_wildcard ||
         std::ranges::any_of(pattern->operands, has_number_wildcard);
}

struct Findings {
  int applications = 0;
  std::vector<std::string> violations;
};

/// Applies a rule to random instances of its pattern in each dtype, and compares the results.
Findings examine(const Rule& rule) {
  constexpr unsigned seeds = 48;
  Findings findings;
  for (const DType dtype : dtypes()) {
    // A composite computes narrow floats in f32, so it overflows and rounds far less than its formula.
    if (rule.pattern->is_approximate && is_narrow(dtype)) continue;
    for (unsigned seed = 0, applied = 0; seed < seeds && (applied < 3 || has_number_wildcard(rule.pattern));
         ++seed) {
      Instance instance(dtype, (seed * 64) + static_cast<unsigned>(dtype));
      Term original;
      try {
        original = instance.build(rule.pattern);
      } catch (const InternalError&) {
        throw;
      } catch (const Error&) {
        continue;
      }
      const Term replacement = rule.apply(original);
      if (!replacement) continue;
      ++applied;
      ++findings.applications;
      EXPECT_EQ(replacement.type(), original.type()) << rule.name;
      const std::vector<Tensor> results = instance.evaluate({original, replacement});
      const std::vector<double> before = results[0].reals();
      const std::vector<double> after = results[1].reals();
      if (!is_float(dtype) && results[0] != results[1])
        findings.violations.push_back(fmt::format("{}, seed {}: the integers differ", dtype, seed));
      for (std::size_t i = 0; is_float(dtype) && i < before.size(); ++i) {
        if (keeps_claim(rule, dtype, before[i], after[i])) continue;
        findings.violations.push_back(
            fmt::format("{}, seed {}: {} became {}", dtype, seed, before[i], after[i]));
        break;
      }
    }
  }
  return findings;
}

/// Whether a rule's pattern says all that it needs, so that an instance of the pattern can trigger it.
bool is_algebraic(const Rule& rule) {
  return std::holds_alternative<Pattern>(rule.replacement) || rule.pattern->is_approximate;
}

TEST(Rules, AreAsExactAsTheyClaim) {
  for (const Rules* table : rule_tables) {
    for (const Rule& rule : *table) {
      if (!is_algebraic(rule)) continue;
      const Findings findings = examine(rule);
      EXPECT_GT(findings.applications, 0) << rule.name;
      EXPECT_THAT(findings.violations, testing::IsEmpty()) << rule.name;
    }
  }
}

TEST(Rules, ThatClaimTooMuchAreCaught) {
  const Condition is_number{"c is not 0", [](const Match& found) { return found.number(c) != 0; }};
  for (const Rule& rule : Rules{{"loses -0", x + 0, x, exact},
                                {"loses NaN", x * 0, 0.0, rounds("never")},
                                {"rounds", x / c, x * (1 / c), exact, is_number},
                                {"overflows", x * 2 / 2, x, rounds("never")}})
    EXPECT_THAT(examine(rule).violations, testing::Not(testing::IsEmpty())) << rule.name;
}

TEST(Rules, HaveUniqueNamesWithinATable) {
  for (const Rules* table : rule_tables) {
    std::set<std::string_view> names;
    for (const Rule& rule : *table) EXPECT_TRUE(names.insert(rule.name).second) << rule.name;
  }
}

TEST(Patterns, MatchLiterallyUnlessApproximate) {
  graph::Block block;
  graph::Builder builder(block);
  const Term u = builder.term(block.add_argument({DType::f32, {4}}));
  const Term v = builder.term(block.add_argument({DType::f32, {4}}));

  EXPECT_TRUE(Match(1 * x, u * 1));
  EXPECT_FALSE(Match(1 - x, u - 1));
  EXPECT_FALSE(Match(x * x, u * v));
  EXPECT_FALSE(Match(x + 0, u + -0.0));
  int number = 0;
  for (const auto& [pattern, term] : std::vector<std::pair<Pattern, Term>>{
           {x * 1, u * 1.0000002}, {x / 2, u * 0.5}, {x / w, u * (1 / v)}, {x * (w * 3), u * v * 3}}) {
    SCOPED_TRACE(number++);
    EXPECT_FALSE(Match(pattern, term));
    EXPECT_TRUE(Match(approximately(pattern), term));
  }
}

TEST(Patterns, MatchF64NumbersOnlyUpToF64Rounding) {
  graph::Block block;
  graph::Builder builder(block);
  const Term u = builder.term(block.add_argument({DType::f64, {4}}));

  EXPECT_TRUE(Match(approximately(x / 3), u * std::nextafter(1.0 / 3, 1.0)));
  EXPECT_FALSE(Match(approximately(x / 3), u * static_cast<double>(1.0F / 3)));
  EXPECT_FALSE(Match(approximately(x * 1), u * (1 + 1e-13)));
}

TEST(Patterns, BacktrackUntilTheConditionHolds) {
  graph::Block block;
  graph::Builder builder(block);
  const Term u = builder.term(block.add_argument({DType::f32, {4}}));
  const Term v = builder.term(block.add_argument({DType::f32, {}}));
  const Match found(a + b, u + v, [](const Match& each) { return each[a].rank() == 0; });
  ASSERT_TRUE(found);
  EXPECT_EQ(found[b].value(), u.value());
}

TEST(Rewriter, ReusesWhatMatchedAndErasesWhatADecliningRuleBuilt) {
  graph::Function function;
  graph::Builder builder(*function.body);
  builder.yield({ops::exp(ops::relu(ops::relu(builder.term(function.add_input("x", {DType::f32, {4}})))))});
  std::vector<std::string_view> seen;
  const auto decline = [&](Term y) {
    seen.push_back(y.value()->producer()->op()->name());
    ops::negate(y.operand(0));
    return Term();
  };
  rewrite(function, {{"decline", ops::exp(x), decline, exact},
                     {"repeat", ops::relu(ops::relu(x)), ops::relu(x), exact}});
  EXPECT_THAT(seen, testing::ElementsAre("exp"));
  EXPECT_THAT(mapped(function.body->nodes(), [](const graph::Node& node) { return node.op()->name(); }),
              testing::ElementsAre("relu", "exp", "yield"));
}

}  // namespace
}  // namespace ingot::passes
