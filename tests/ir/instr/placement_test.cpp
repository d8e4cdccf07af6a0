// Seeded random programs, placed once and then examined at many values of their dims.
#include <gtest/gtest.h>

#include <random>

#include "ir/instr/abbreviations.hpp"
#include "ir/instr/footprint.hpp"
#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

const Dim rows = Dim::symbol("rows");
const Dim columns = Dim::symbol("columns");

struct Values {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t workers;
};

/// Evaluates the dims that may mention what `definitions` define.
auto evaluator(const Block& definitions, const Values& values) {
  const auto fix = [=](const Dim& dim) {
    return substitute(substitute(substitute(dim, rows, values.rows), columns, values.columns), workers(),
                      values.workers);
  };
  return [fix, expand = Expansion(definitions, fix)](const Dim& dim) { return fix(expand(dim)).value(); };
}

/// A random sequence of launches. Each makes a tensor that a later one reads for the last time, and about
/// half have scratch memory.
class RandomProgram {
 public:
  RandomProgram(std::uint64_t seed, std::int64_t longest_life) : random_(seed) {
    const std::int64_t length = between(1, 24);
    program.body.resize(length + longest_life);
    for (Time time = 0; time < length; ++time) {
      const Time end = time + between(1, longest_life);
      const BufferId result = declare({between(1, 9), random_size()}, {time, end});
      program.body[time].operands.push_back({result, 0, Access::out});
      program.body[end].operands.push_back({result, 0, Access::in});
      if (between(0, 1) == 0) continue;
      const Dim bytes = between(1, 5000);
      program.body[time].action = Launch{.scratch_bytes = bytes};
      program.body[time].operands.push_back({declare({workers(), bytes}, {time, time}), 0, Access::out});
    }
    place_buffers(program);
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Values random_values(std::int64_t most_workers) {
    const auto dim = [&] { return between(0, std::int64_t{1} << between(0, 9)); };
    return {dim(), dim(), between(1, most_workers)};
  }

  /// A buffer whose size is negative is one that these values never reach.
  std::int64_t size_of(std::size_t buffer, const Values& values) const {
    return std::max<std::int64_t>(evaluator({}, values)(program.buffers[buffer].type.bytes()), 0);
  }

  std::int64_t peak(const Values& values, Scratch scratch, std::int64_t alignment = 1) const {
    std::vector<std::int64_t> live(program.body.size());
    for (std::size_t i = 0; i < lives.size(); ++i) {
      if (scratch == Scratch::excluded && lives[i].begin == lives[i].end) continue;
      const std::int64_t size = round_up(size_of(i, values), alignment).value();
      for (Time time = lives[i].begin; time <= lives[i].end; ++time) live[time] += size;
    }
    return std::ranges::max(live);
  }

  Program program;
  std::vector<Span> lives;

 private:
  Dim random_size() {
    const std::vector<Dim> sizes{
        1000,           rows,         64 * rows * columns,     columns * columns,
        rows * columns, columns - 20, min(columns, 50) * rows, (rows + 1) / 2 * ((columns + 3) / 4)};
    return sizes[between(0, std::ssize(sizes) - 1)];
  }

  BufferId declare(Shape shape, Span life) {
    program.buffers.push_back({Buffer::Kind::arena, {DType::u8, std::move(shape)}});
    lives.push_back(life);
    return static_cast<BufferId>(lives.size() - 1);
  }

  std::mt19937_64 random_;
};

void expect_apart(const RandomProgram& trial, const Values& values) {
  const auto evaluate = evaluator(trial.program.layout, values);
  const auto places = mapped(trial.program.buffers, [&](const Buffer& each) { return evaluate(each.place); });
  std::vector<std::int64_t> ends;
  for (std::size_t a = 0; a < places.size(); ++a) {
    ends.push_back(places[a] + trial.size_of(a, values));
    ASSERT_TRUE(places[a] >= 0 && places[a] % 64 == 0) << "buffer " << a << " is at " << places[a];
    for (std::size_t b = 0; b < a; ++b) {
      if (trial.lives[b].end < trial.lives[a].begin) continue;
      ASSERT_TRUE(ends[a] <= places[b] || ends[b] <= places[a]) << "buffers " << a << " and " << b;
    }
  }
  ASSERT_LE(std::ranges::max(ends), evaluate(trial.program.arena_bytes));
}

TEST(Placement, KeepsLiveBuffersApartAndAlignedAtAnyDims) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram trial(seed, 1 + (seed % 8));
    for (int i = 0; i < 8; ++i) ASSERT_NO_FATAL_FAILURE(expect_apart(trial, trial.random_values(9)));
  }
}

TEST(Placement, ReportsTheArenaAndThePeaksAsFormulas) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram trial(seed, 1 + (seed % 8));
    const Values values = trial.random_values(4);
    const auto fix = [&](const Dim& bytes) { return substitute(bytes, workers(), values.workers); };
    const auto bytes_of = [&](const Footprint& footprint) {
      return evaluator(footprint.definitions, values)(footprint.bytes);
    };
    EXPECT_EQ(bytes_of(workspace_of(trial.program, fix)),
              evaluator(trial.program.layout, values)(trial.program.arena_bytes));
    for (const Scratch scratch : {Scratch::included, Scratch::excluded})
      EXPECT_EQ(bytes_of(peak_of(trial.program, scratch, fix)), trial.peak(values, scratch));
  }
}

TEST(Placement, KeepsChainsWithinATenthOfTheirPeakOnAverage) {
  constexpr int trials = 60;
  double sum = 0;
  for (int seed = 0; seed < trials; ++seed) {
    RandomProgram trial(seed, 1 + (seed % 2));
    const Values values = trial.random_values(4);
    const std::int64_t arena = evaluator(trial.program.layout, values)(trial.program.arena_bytes);
    const std::int64_t peak = trial.peak(values, Scratch::included, 64);
    sum += static_cast<double>(arena + 1) / static_cast<double>(peak + 1);
  }
  EXPECT_LT(sum / trials, 1.1);
}

}  // namespace
}  // namespace ingot::instr
