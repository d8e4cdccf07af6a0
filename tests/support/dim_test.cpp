// Random expressions are built twice, as dims and as plain integers, and the two must agree.
#include "support/dim.hpp"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

#include "support/shape.hpp"

namespace ingot {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m", Range{1, 9});
const Dim below_m = Dim::symbol("i", 0, m - 1);
const Dim digit = Dim::symbol("d", Range{0, 3});
const Dim offset = Dim::symbol("o", Range{-7, 5});
const Dim negative = Dim::symbol("q", Range{-6, -1});
const Dim anything = Dim::symbol("z", Range{});

constexpr std::size_t points = 24;

/// An expression, and its value at each of some points. It has none where a divisor is 0.
struct Sample {
  Dim dim;
  std::array<std::optional<std::int64_t>, points> values;
  std::string text;
};

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

struct Operation {
  const char* name;
  Dim (*on_dims)(const Dim&, const Dim&);
  std::int64_t (*on_integers)(std::int64_t, std::int64_t);
  bool divides = false;
};

const Operation plus{"+", operator+, [](std::int64_t a, std::int64_t b) { return a + b; }};
const Operation minus{"-", operator-, [](std::int64_t a, std::int64_t b) { return a - b; }};
const Operation times{"*", operator*, [](std::int64_t a, std::int64_t b) { return a * b; }};
const Operation over{"/", operator/, floor_divide, true};
const Operation modulo{"%", operator%,
                       [](std::int64_t a, std::int64_t b) { return a - (floor_divide(a, b) * b); }, true};
const Operation least{"min", min, [](std::int64_t a, std::int64_t b) { return std::min(a, b); }};
const Operation greatest{"max", max, [](std::int64_t a, std::int64_t b) { return std::max(a, b); }};

class Sampler {
 public:
  explicit Sampler(int seed) : random_(seed) {
    for (std::size_t point = 0; point < points; ++point) {
      for (const Dim& symbol : symbols_) {
        const Atom& atom = *symbol.atom();
        const std::int64_t high = std::min<std::int64_t>(evaluate(atom.right, point), 30);
        values_[point][atom.name] = between(std::max<std::int64_t>(atom.range.low, -30), high);
      }
    }
  }

  std::int64_t evaluate(const Dim& dim, std::size_t point) const {
    return substitute(dim, [&](const Atom& atom) { return std::optional<Dim>(values_[point].at(atom.name)); })
        .value();
  }

  Sample expression(int depth) {
    if (depth == 0) return between(0, 2) == 0 ? leaf(between(-4, 12)) : leaf(symbols_[between(0, 6)]);
    const Sample left = expression(depth - 1);
    const Operation& division = between(0, 1) == 0 ? over : modulo;
    // Shapes that the simplifier has rules for, and that chance would seldom make.
    const std::int64_t base = between(2, 4);
    const Sample multiple = leaf(base * between(1, 4));
    switch (between(0, 11)) {
      case 0: return apply(division, apply(plus, apply(times, left, leaf(4)), leaf(digit)), multiple);
      case 1: return apply(division, apply(plus, apply(times, left, leaf(m)), leaf(below_m)), leaf(m));
      case 2: return apply(division, apply(modulo, left, multiple), leaf(base));
      case 3: return apply(over, apply(plus, apply(over, left, expression(0)), expression(0)), expression(0));
      case 4: {
        const Sample sum = apply(plus, expression(0), expression(0));
        return apply(division, apply(plus, apply(times, left, sum), expression(0)), sum);
      }
      default: {
        const std::array all{&plus, &minus, &times, &over, &modulo, &least, &greatest};
        const Operation& operation = *all[between(0, 6)];
        return apply(operation, left, expression(static_cast<int>(between(0, depth - 1))));
      }
    }
  }

  /// An expression that shares a part with `sample`, so that there is something to prove about the two.
  Sample relative(const Sample& sample) {
    const std::array all{&plus, &over, &modulo, &least, &greatest};
    const Operation& operation = *all[between(0, 4)];
    return apply(operation, sample, expression(1));
  }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Sample leaf(const Dim& dim) const {
    Sample sample{dim, {}, to_string(dim)};
    for (std::size_t point = 0; point < points; ++point) {
      sample.values[point] = dim.is_constant() ? dim.value() : values_[point].at(dim.name());
    }
    return sample;
  }

  static Sample apply(const Operation& operation, const Sample& left, const Sample& right) {
    if (operation.divides && right.dim == 0) return left;
    Sample result{operation.on_dims(left.dim, right.dim),
                  {},
                  "(" + left.text + " " + operation.name + " " + right.text + ")"};
    for (std::size_t point = 0; point < points; ++point) {
      const auto a = left.values[point];
      const auto b = right.values[point];
      if (a && b && !(operation.divides && b == 0)) result.values[point] = operation.on_integers(*a, *b);
    }
    return result;
  }

  std::mt19937 random_;
  std::array<Dim, 7> symbols_{n, m, below_m, digit, offset, negative, anything};
  std::array<std::map<std::string, std::int64_t>, points> values_;
};

constexpr int seeds = 4000;

TEST(Dim, SimplifyingKeepsValuesAndRangesHoldThem) {
  for (int seed = 0; seed < seeds; ++seed) {
    Sampler sampler(seed);
    const Sample sample = sampler.expression(1 + (seed % 3));
    SCOPED_TRACE(sample.text + " became " + to_string(sample.dim));
    const Dim expanded = expand_remainders(sample.dim);
    for (std::size_t point = 0; point < points; ++point) {
      if (!sample.values[point]) continue;
      const std::int64_t value = *sample.values[point];
      ASSERT_EQ(sampler.evaluate(sample.dim, point), value);
      ASSERT_EQ(sampler.evaluate(expanded, point), value);
      ASSERT_LE(sample.dim.range().low, value);
      ASSERT_GE(sample.dim.range().high, value);
    }
  }
}

TEST(Dim, ProofsAreSound) {
  int decided = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Sampler sampler(seed);
    const Sample left = sampler.expression(seed % 3);
    const Sample right = seed % 2 == 0 ? sampler.relative(left) : sampler.expression(2);
    SCOPED_TRACE(left.text + " against " + right.text);
    const Proof at_most = prove_at_most(left.dim, right.dim);
    const Proof equal = prove_equal(left.dim, right.dim);
    decided += at_most != Proof::unknown ? 1 : 0;
    for (std::size_t point = 0; point < points; ++point) {
      if (!left.values[point] || !right.values[point]) continue;
      ASSERT_NE(at_most, left.values[point] <= right.values[point] ? Proof::no : Proof::yes);
      ASSERT_NE(equal, left.values[point] == right.values[point] ? Proof::no : Proof::yes);
    }
  }
  EXPECT_GT(decided, seeds / 4);
}

TEST(Dim, Simplifies) {
  const std::vector<std::pair<Dim, std::string>> cases{
      {(n + 1) * (n - 1), "n * n - 1"},
      {(n * 6 + 7) / 3, "2 * n + 2"},
      {(n * m + below_m) / m, "n"},
      {(n * m + below_m) % m, "i"},
      {(n * m + n) / (m + 1), "n"},
      {(n * 4 + digit) / 8, "n / 2"},
      {(n * 4 + digit) % 8, "d + 4 * (n % 2)"},
      {n % 12 / 4, "(n / 4) % 3"},
      {n % 12 % 4, "n % 4"},
      {((n + 1) / 2 + 1) / 2, "(n + 3) / 4"},
      {Dim(-7) / 2, "-4"},
      {Dim(7) % -2, "-1"},
      {min(below_m, m), "i"},
      {max(max(n, 3), 5), "max(n, 5)"},
      {expand_remainders(n / 5 * 5 + n % 5), "n"},
  };
  for (const auto& [dim, text] : cases) EXPECT_EQ(to_string(dim), text);
}

TEST(Dim, Proves) {
  EXPECT_EQ(prove_at_most(n / 4 * 4, n), Proof::yes);
  EXPECT_EQ(prove_at_most(n, round_up(n, 4)), Proof::yes);
  EXPECT_EQ(prove_at_most(below_m * n, m * n), Proof::yes);
  EXPECT_EQ(prove_at_most(m, below_m), Proof::no);
  EXPECT_EQ(prove_at_most(n, m), Proof::unknown);
  EXPECT_EQ(prove_equal(n + m, n), Proof::no);
}

TEST(Dim, IsEstimatedAtItsSymbolsTypicalSizes) {
  const Dim tokens = with_typical_size(n, 512);
  EXPECT_EQ(tokens, n);
  EXPECT_EQ(estimate(n), assumed_size);
  EXPECT_EQ(typical_size(n + 1), std::nullopt);
  EXPECT_EQ(typical_size(2 * tokens + m), 1024 + 9);
  EXPECT_EQ(estimate(with_typical_size(m, 0)), 1);
  EXPECT_EQ(estimate(Dim::symbol("counter", 0, tokens - 1)), 511);
}

TEST(Dim, GetsATypicalSizeInsideQuotientsAndMinima) {
  const Dim nested = min((n + 1) / 2, 1000) + n % 7;
  const Dim sized = substitute(nested, n, with_typical_size(n, 512));
  EXPECT_EQ(sized, nested);
  EXPECT_EQ(estimate(sized), 256 + 1);
}

TEST(Dim, RefusesOverflowAndDivisionByZero) {
  EXPECT_THROW(n * (std::int64_t{1} << 62) * 2, DimOverflow);
  EXPECT_THROW(Dim(Range().low) / -1, DimOverflow);
  EXPECT_THROW(n / 0, Error);
}

TEST(Shape, UnflattenUndoesFlatten) {
  for (const Shape& shape : {Shape{2, 3, 4}, Shape{1, 5, 1, 2}, Shape{n, 12, 64}, Shape{n, m, 3}}) {
    const Index index = symbolic_index(shape);
    EXPECT_EQ(to_string(unflatten(flatten(index, shape), shape)), to_string(index));
    const Dim position = Dim::symbol("p", 0, product(shape) - 1);
    EXPECT_EQ(to_string(flatten(unflatten(position, shape), shape)), "p");
  }
  EXPECT_EQ(to_string(unflatten(17, {2, 3, 4})), "[1, 1, 1]");
}

}  // namespace
}  // namespace ingot
