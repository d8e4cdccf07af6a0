#include "transform/paging/paging.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "ir/graph/parser.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::passes {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using Tensors = std::vector<Tensor>;

/// A decoder in which `statements` compute `y: f32[n, 4]` from `x`, the result of an attention.
graph::Function decoder_with(std::string_view statements) {
  constexpr auto text = R"(ingot 1
function main(tokens: i32[n], positions: i32[n], wanted: i32[m], table: f32[9, 4], experts: f32[4, 4, 4]) {{
  embedded = gather(table, tokens)
  shifts = gather(table, positions)
  placed = add(embedded, shifts)
  query = reshape(placed, shape = [n, 2, 2])
  key = slice(query, starts = [0, 1, 0], steps = [1, 1, 1], shape = [n, 1, 2])
  attended = causal_attention(query, key, key, scale = 0.5, window = 4)
  x = reshape(attended, shape = [n, 4])
  {}
  sum = add(y, embedded)
  logits = gather(sum, wanted)
  return logits
}})";
  return std::move(graph::parse(fmt::format(text, statements), "<test>", ops::all_operators()).main());
}

Tensor i32s(const Integers& values) { return Tensor::of_integers(DType::i32, {std::ssize(values)}, values); }

Tensor empty_cache(const PagedCache& cache) {
  return Tensor::create(cache.pages[0].dtype, joined({1}, to_integers(cache.pages[0].shape).value()),
                        [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); });
}

const Tensor one_page = Tensor::of_integers(DType::i32, {1, 1}, {0});

TEST(Paging, KeepsTheResultsOfDecodersThatTreatEachTokenAlone) {
  std::mt19937 random(1);
  const auto weights = mapped(std::vector<Integers>{{9, 4}, {4, 4, 4}}, [&](const Integers& shape) {
    return Tensor::of_reals(DType::f32, shape,
                            mapped(count_from(0, product(to_shape(shape)).value()),
                                   [&](std::int64_t) { return std::normal_distribution()(random); }));
  });
  for (const char* statements : {
           "s = softmax(x, axis = 1) y = rms_norm(s, axis = 1)",
           "y = cumulative_sum(x, axis = 1)",
           "t = transpose(x, permutation = [1, 0]) s = softmax(t, axis = 0) y = transpose(s, permutation = "
           "[1, 0])",
           "pairs = reshape(x, shape = [n * 2, 2]) s = softmax(pairs, axis = 1) y = reshape(s, shape = [n, "
           "4])",
           "a = slice(x, starts = [0, 1], steps = [1, 2], shape = [n, 2]) y = concat(a, a, axis = 1)",
           "row = reduce_sum(table, axes = [0]) rows = broadcast(row, shape = [n, 4]) y = add(x, rows)",
           "order = argsort(x, axis = 1, count = 2) best = gather_along(x, order, axis = 1) y = "
           "scatter_sum(x, order, best, axis = 1)",
           // A mixture of experts.
           "chosen = argsort(x, axis = 1, count = 2, descending = true) matrices = gather(experts, chosen) "
           "rows = reshape(x, shape = [n, 1, 1, 4]) each = matmul(rows, matrices) "
           "all = reduce_sum(each, axes = [1]) y = reshape(all, shape = [n, 4])",
       }) {
    SCOPED_TRACE(statements);
    const Tensor wanted = interpreter::run(
        decoder_with(statements),
        joined({i32s({3, 1, 4, 1, 5, 8, 2}), i32s(count_from(0, 7)), i32s({6, 4})}, weights))[0];
    graph::Function paged = decoder_with(statements);
    const PagedCache cache = page_attention(paged, CacheFormat::f32);
    graph::verify(paged);
    const auto step = [&](const Integers& tokens, std::int64_t start, const Integers& rows,
                          const Tensor& pages) {
      const Tensors first{i32s(tokens), i32s(count_from(start, start + std::ssize(tokens))), i32s(rows)};
      return interpreter::run(
          paged, joined(joined(first, weights), {i32s(Integers(tokens.size(), 0)), one_page, pages}));
    };
    const Tensors second = step({5, 8, 2}, 4, {2, 0}, step({3, 1, 4, 1}, 0, {}, empty_cache(cache))[1]);
    EXPECT_THAT(second[0].reals(), Pointwise(DoubleNear(1e-5), wanted.reals()));
  }
}

TEST(Paging, RefusesWhatDependsOnTheStep) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"(y = cumulative_sum(x, axis = 0) from ["running"])",
       R"(cumulative_sum (from "running") mixes tokens)"},
      {"s = reduce_sum(x, axes = [0]) y = subtract(x, s)", "reduce_sum mixes tokens"},
      {"y = softmax(x, axis = 0)", "softmax mixes tokens"},
      {"y = layer_norm(x, axis = 0)", "layer_norm mixes tokens"},
      {"y = gather(x, positions)", "gather mixes tokens"},
      {"t = transpose(x, permutation = [1, 0]) s = matmul(x, t) y = matmul(s, x)", "matmul mixes tokens"},
      {"t = reshape(x, shape = [4, n]) y = transpose(t, permutation = [1, 0])", "reshape mixes tokens"},
      {"y = slice(x, starts = [n - 1, 0], steps = [-1, 1], shape = [n, 4])", "slice mixes tokens"},
      {"z = constant(value = f32[] {0}) y = pad(x, z, before = [1, 0], after = [-1, 0])", "pad mixes tokens"},
      {"c = concat(x, x, axis = 0) r = reshape(c, shape = [n, 2, 4]) s = reduce_sum(r, axes = [1]) y = "
       "reshape(s, shape = [n, 4])",
       "concat mixes tokens"},
      {"f = slice(x, starts = [0, 0], steps = [1, 1], shape = [1, 4]) y = add(x, f)", "slice mixes tokens"},
      {"k = constant(value = bool[1, 1] {true}) b = constant(value = f32[1, 1] {0}) "
       "y = attention(x, x, x, k, b, scale = 1, causal = true)",
       "attention mixes tokens"},
      {"w = gather(x, wanted) y = reshape(w, shape = [n, 4])", "reshape mixes tokens"},
      {"k = random_key() f = cast(k, to = f32) y = add(x, f)", "random_key draws random numbers"},
      {"o = argsort(x, axis = 0, count = n) y = cast(o, to = f32)", "argsort mixes tokens"},
      {"i = iota(extent = n) y = gather(table, i)", "iota depends on the number of tokens"},
      {"y = slice(table, starts = [0, 0], steps = [1, 1], shape = [n, 4])",
       "slice depends on the number of tokens"},
      {"d = dims(dtype = i64, shape = [], values = [n]) f = cast(d, to = f32) y = divide(x, f)",
       "dims depends on the number of tokens"},
      {"w = gather(table, wanted) s = reduce_sum(w, axes = [0]) y = add(x, s)",
       "gather reads the wanted rows"},
      {"a = causal_attention(experts, experts, experts) s = reduce_sum(a, axes = [0, 1]) r = reshape(s, "
       "shape = [4]) y = add(x, r)",
       "causal_attention must have one row for each token"},
      {"go = constant(value = bool[] {true}) on, y = loop(go, x, count = 2, turn = t) (more: bool[], z: "
       "f32[n, 4]) { yield more, z }",
       "loop cannot be proved"},
  };
  for (const auto& [statements, message] : cases) {
    graph::Function decoder = decoder_with(statements);
    EXPECT_THAT([&] { page_attention(decoder, CacheFormat::f32); }, ThrowsMessage<Error>(HasSubstr(message)))
        << statements;
  }
}

TEST(Paging, ComputesOnlyTheWantedTokensAfterTheLastAttention) {
  graph::Function decoder = decoder_with("y = tanh(x)");
  page_attention(decoder, CacheFormat::f16);
  EXPECT_THAT(graph::to_string(decoder), HasSubstr("f32[m, 4] = tanh("));
  EXPECT_THAT(graph::to_string(decoder), testing::Not(HasSubstr("f32[n, 4] = tanh(")));
}

TEST(Paging, MakesNoMoreSplitsThanAWindowSpansSegments) {
  graph::Function decoder = decoder_with("y = tanh(x)");
  page_attention(decoder, CacheFormat::f16);
  const Dim& splits = decoder.body->results()[1]->uses().front().node->result()->shape()[0];
  EXPECT_EQ(splits.range().high, 2);
}

/// Returns the attention of a single token, which is its value as the cache holds it.
std::vector<double> cached(const std::vector<double>& value, CacheFormat format) {
  graph::Program program = graph::parse(R"(ingot 1
function main(tokens: i32[n], positions: i32[n], wanted: i32[m], key: f32[n, 1, 1], value: f32[n, 1, 3]) {
  y = causal_attention(key, key, value)
  return y
})",
                                        "<test>", ops::all_operators());
  const PagedCache cache = page_attention(program.main(), format);
  return interpreter::run(
             program.main(),
             {i32s({0}), i32s({0}), i32s({}), Tensor::of_reals(DType::f32, {1, 1, 1}, {0}),
              Tensor::of_reals(DType::f32, {1, 1, 3}, value), i32s({0}), one_page, empty_cache(cache)})[0]
      .reals();
}

TEST(Paging, RoundsToTheCachesFormat) {
  EXPECT_THAT(cached({1e9, -1e9, 2049}, CacheFormat::f32), ElementsAre(1e9, -1e9, 2049));
  EXPECT_THAT(cached({1e9, -1e9, 2049}, CacheFormat::f16), ElementsAre(65504, -65504, 2048));
  EXPECT_THAT(cached({-254, 3.2, 0.9}, CacheFormat::i8), ElementsAre(-254, 4, 0));
  EXPECT_THAT(cached({0, 0, 0}, CacheFormat::i8), ElementsAre(0, 0, 0));
  for (const CacheFormat format : {CacheFormat::f16, CacheFormat::i8})
    EXPECT_TRUE(std::isnan(cached({1, std::nan(""), 2}, format)[1]));
}

TEST(CausalAttention, SeesItsWindowAndSharesEachGroupAmongAdjacentHeads) {
  const graph::Program program = graph::parse(R"(ingot 1
function main(query: f32[3, 4, 1], value: f32[3, 2, 1]) {
  y = causal_attention(query, value, value, window = 2)
  return y
})",
                                              "<test>", ops::all_operators());
  // Queries of zero weigh all the keys that they see alike.
  const Tensors y =
      interpreter::run(program.main(), {Tensor::of_reals(DType::f32, {3, 4, 1}, std::vector<double>(12)),
                                        Tensor::of_reals(DType::f32, {3, 2, 1}, {2, 20, 4, 40, 8, 80})});
  EXPECT_THAT(y[0].reals(), ElementsAre(2, 2, 20, 20, 3, 3, 30, 30, 6, 6, 60, 60));
}

}  // namespace
}  // namespace ingot::passes
