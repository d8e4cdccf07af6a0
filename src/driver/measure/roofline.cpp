// Each ceiling is measured by a microbenchmark in which every thread works on a row of its own, in many
// independent registers. Its kernel replaces that of a row sum in an ordinary compile, so it runs with the
// same instructions and thread pool as a model does.
#include "driver/measure/roofline.hpp"

#include <array>
#include <cmath>
#include <ranges>

#include "driver/measure/timed_model.hpp"
#include "driver/targets/cpu_target.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"

namespace ingot::measure {
namespace {

using kernel::Val;
using kernel::Variable;

/// This many accumulators hide the latency of multiply-adds, with 16 registers.
constexpr std::int64_t accumulators = 12;
constexpr std::int64_t multiply_add_iterations = 1 << 18;
/// Prefetchers fetch more at once from several streams than from one.
constexpr std::int64_t streams = 4;
constexpr std::int64_t vectors_per_stream = 2;

constexpr std::int64_t shortest_row = 1 << 12;
/// A shorter row is read repeatedly, up to this many elements in all.
constexpr std::int64_t fewest_reads = 1 << 23;
/// No cache is this large, so more would measure the same.
constexpr std::int64_t most_bytes = 1 << 30;
/// The fastest of several tries is taken, since other work on the machine can only slow one down.
constexpr int fewest_tries = 8;
constexpr double seconds_for_bandwidth = 0.02;
/// This is long enough for new threads to reach cores of their own.
constexpr double seconds_for_peak = 0.1;

struct ThreadRow {
  kernel::Builder& code;
  Val elements;
  Dim length;
  int lanes;
};

void multiply_and_add(const ThreadRow& row, const std::vector<Variable>& totals) {
  const Val factor = row.code.load(row.elements, 0);
  row.code.loop(multiply_add_iterations, [&](const Dim& /*iteration*/) {
    for (const Variable& total : totals) total.set(multiply_add(total.get(), factor, factor));
  });
}

void read(const ThreadRow& row, const std::vector<Variable>& totals) {
  const std::int64_t step = vectors_per_stream * row.lanes;
  const Dim stream_length = row.length / streams;
  row.code.nest({max(fewest_reads / max(row.length, 1), 1), stream_length / step},
                [&](const Index& iteration) {
                  row.code.lanes(row.lanes, [&](const Dim& lane) {
                    for (std::int64_t i = 0; i < streams * vectors_per_stream; ++i) {
                      const Dim offset = (i / vectors_per_stream * stream_length) + (iteration[1] * step) +
                                         (i % vectors_per_stream * row.lanes) + lane;
                      totals[i].set(totals[i].get() + row.code.load(row.elements, offset));
                    }
                  });
                });
}

using Microbenchmark = void (*)(const ThreadRow&, const std::vector<Variable>&);

loops::Kernel schedule(const loops::Group& group, Microbenchmark microbenchmark, int lanes) {
  loops::Elements elements(group);
  kernel::Builder& code = elements.code();
  const graph::Value* const rows = group.body().arguments().front();
  const Dim& length = rows->shape()[1];
  code.parallel({rows->shape()[0]}, [&](const Index& thread) {
    const Val row = code.address(elements.pointer(rows), thread[0] * length);
    const auto totals = mapped(count_from(0, accumulators), [&](std::int64_t start) {
      return code.variable(Val(start).as(code, {DType::f32, lanes}));
    });
    microbenchmark({code, row, length, lanes}, totals);
    Val sum = 0;
    for (const Variable& total : totals) sum = sum + total.get();
    code.store(elements.result_pointer(), thread[0], fold_lanes(sum, std::plus()));
  });
  loops::Kernel kernel = std::move(elements).finish();
  kernel.work = fewest_reads;
  return kernel;
}

TimedModel compile(Microbenchmark microbenchmark, const cpu::Target& target, std::int64_t threads) {
  graph::Function function;
  graph::Builder builder(*function.body);
  const graph::Term rows =
      builder.term(function.add_input("rows", {DType::f32, {threads, Dim::symbol("length")}}));
  builder.yield({ops::reduce(ops::summing, rows, {1})});
  function.output_names = {"sums"};

  driver::Pipeline pipeline(std::make_shared<driver::CpuTarget>(target), {});
  pipeline.phases = {{driver::PhaseName::outline, {{"outline", passes::outline_rest}}}};
  pipeline.schedule = [=](const loops::Group& group) {
    return schedule(group, microbenchmark, target.lanes(DType::f32));
  };
  return {std::move(function), {}, std::move(pipeline), threads};
}

double best_seconds(TimedModel& model, const runtime::Mapping& memory, std::int64_t length, double seconds) {
  const Integers shape{model.module().threads(), length};
  const std::array inputs{runtime::Input{.dtype = DType::f32, .shape = shape, .data = memory.bytes().data()}};
  double best = std::numeric_limits<double>::infinity();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < fewest_tries || seconds_since(start) < seconds; ++i)
    best = std::min(best, model.run(inputs).seconds);
  return best;
}

}  // namespace

double bandwidth_at(const ProfileReport::Roofline& roofline, double working_set) {
  const auto above = std::ranges::lower_bound(roofline.bandwidths, working_set, {},
                                              &ProfileReport::Bandwidth::working_set_bytes);
  if (above == roofline.bandwidths.begin()) return above->bytes_per_second;
  const ProfileReport::Bandwidth& below = *std::prev(above);
  if (above == roofline.bandwidths.end()) return below.bytes_per_second;
  const double fraction =
      (working_set - below.working_set_bytes) / (above->working_set_bytes - below.working_set_bytes);
  return std::lerp(below.bytes_per_second, above->bytes_per_second, fraction);
}

ProfileReport::Roofline measure_roofline(const cpu::Target& target, std::int64_t threads,
                                         double largest_working_set) {
  const auto bytes_of = [&](std::int64_t length) { return threads * length * std::int64_t{sizeof(float)}; };
  Integers lengths{shortest_row};
  while (static_cast<double>(bytes_of(lengths.back())) < std::min<double>(largest_working_set, most_bytes))
    lengths.push_back(2 * lengths.back());
  // The memory is filled, because unwritten pages all map to the system's one page of zeros.
  const runtime::Mapping memory = runtime::Mapping::anonymous(0, bytes_of(lengths.back()));
  std::ranges::fill(std::span(reinterpret_cast<float*>(memory.bytes().data()), threads * lengths.back()),
                    0.5F);

  TimedModel reader = compile(read, target, threads);
  ProfileReport::Roofline roofline;
  double floor = 0;  // A smaller working set is never slower, though it may be measured so.
  for (const std::int64_t length : std::views::reverse(lengths)) {
    const auto bytes = static_cast<double>(bytes_of(std::max(length, fewest_reads)));
    floor = std::max(floor, bytes / best_seconds(reader, memory, length, seconds_for_bandwidth));
    roofline.bandwidths.insert(roofline.bandwidths.begin(), {static_cast<double>(bytes_of(length)), floor});
  }
  TimedModel multiplier = compile(multiply_and_add, target, threads);
  const std::int64_t operations =
      2 * threads * multiply_add_iterations * accumulators * target.lanes(DType::f32);
  roofline.flops_per_second =
      static_cast<double>(operations) / best_seconds(multiplier, memory, shortest_row, seconds_for_peak);
  return roofline;
}

}  // namespace ingot::measure
