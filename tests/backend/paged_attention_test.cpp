// Attention over a paged cache, against the stateless `causal_attention` and the interpreter.
#include "ir/ops/paged/paged_attention.hpp"

#include <array>
#include <cmath>

#include "driver/running.hpp"
#include "harness.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/paging/paging.hpp"

namespace ingot::testing {
namespace {

using passes::CacheFormat;
using Tensors = std::vector<Tensor>;

constexpr std::int64_t vocabulary = 32;
/// The token whose key and value are NaNs.
constexpr std::int64_t poison = vocabulary - 1;

Tensor i32s(const Integers& values) { return Tensor::of_integers(DType::i32, {std::ssize(values)}, values); }

void shuffle(Trial& trial, Integers& items) {
  for (std::int64_t i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[trial.between(0, i)]);
}

/// A decoder of one attention, which looks up its queries, keys and values by token.
class Decoder {
 public:
  explicit Decoder(Trial& trial) {
    // With many groups there are few splits, so a split has several segments.
    const auto [groups, heads, depth, width] = trial.one_of<std::array<std::int64_t, 4>>({
        {1, 1, 2, 1},
        {1, 64, 6, 16},
        {1, 2, 256, 256},
        {1, 11, 32, 40},
        {2, 6, 80, 80},
        {2, 2, 96, 96},
        {3, 9, 64, 64},
        {9, 18, 16, 5},
        {17, 17, 6, 16},
    });
    settings = {.scale = 1 / std::sqrt(static_cast<double>(depth)),
                .window = trial.one_of<std::int64_t>({0, 0, 0, 0, 1, 3, 70, 256, 257, 258, 300}),
                .softcap = trial.one_of<double>({0, 0, 2})};
    tables = {table(trial, heads, depth, false), table(trial, groups, depth, true),
              table(trial, groups, width, true)};
  }

  graph::Function function() const {
    graph::Function main{.output_names = {"y"}};
    graph::Builder builder(*main.body);
    const Term tokens = builder.term(main.add_input("tokens", {DType::i32, {Dim::symbol("n")}}));
    main.add_input("positions", tokens.type());
    main.add_input("wanted", {DType::i32, {Dim::symbol("m")}});
    const Terms rows = mapped(count_from(0, 3), [&](std::int64_t i) {
      return ops::gather(builder.term(main.add_input(fmt::format("table{}", i), tables[i].type())), tokens,
                         0);
    });
    // This prologue has the form of a rotary embedding.
    const auto rotated = [](Term x) {
      const Dim half = x.dim(2) / 2;
      return ops::concat({ops::negate(ops::slice(x, 2, half, half)), ops::slice(x, 2, 0, half)}, 2);
    };
    builder.yield({ops::causal_attention(rotated(rows[0]), rotated(rows[1]), rows[2], settings)});
    return main;
  }

  ops::CausalSettings settings;
  Tensors tables;

 private:
  /// Each row is 127 times a power of two at its largest, so every format of the cache holds it exactly.
  static Tensor table(Trial& trial, std::int64_t heads, std::int64_t depth, bool is_poisoned) {
    std::vector<double> elements;
    for (std::int64_t row = 0; row < vocabulary * heads; ++row) {
      const double unit =
          is_poisoned && row / heads == poison ? std::nan("") : std::ldexp(1, trial.between(-8, -5));
      const std::int64_t largest = trial.between(0, depth - 1);
      for (std::int64_t i = 0; i < depth; ++i)
        elements.push_back(unit * (i == largest ? 127 : trial.between(-127, 127)));
    }
    return Tensor::of_reals(DType::f32, {vocabulary, heads, depth}, elements);
  }
};

/// Feeds sequences to a paged decoder, whose cache starts as NaNs and has its pages in a random order. Each
/// step takes as many tokens from each sequence as `chunk` says, and its page table lists only the pages that
/// they see. Returns each sequence's results.
std::vector<std::vector<double>> generate(Trial& trial, const runtime::Module& module, const Decoder& decoder,
                                          const passes::PagedCache& cache,
                                          const std::vector<Integers>& sequences,
                                          FunctionRef<std::int64_t()> chunk) {
  std::int64_t columns = 0;
  for (const Integers& tokens : sequences)
    columns = std::max(columns, (std::ssize(tokens) / cache.page_tokens) + 1);
  Integers pages = count_from(0, std::ssize(sequences) * columns);
  shuffle(trial, pages);
  void* memory = nullptr;
  const Tensor pool = Tensor::create(
      cache.pages[0].dtype, joined({std::ssize(pages)}, to_integers(cache.pages[0].shape).value()),
      [&](std::span<std::byte> bytes) { memory = std::memset(bytes.data(), 0xff, bytes.size()); });

  std::vector<std::vector<double>> results(sequences.size());
  Integers lengths(sequences.size());
  while (lengths !=
         mapped(sequences, [](const Integers& tokens) { return std::int64_t{std::ssize(tokens)}; })) {
    Integers tokens;
    Integers positions;
    Integers rows;
    Integers listed(pages.size(), -1);
    for (std::int64_t row = 0; row < std::ssize(sequences); ++row) {
      for (std::int64_t left = chunk(); left > 0 && lengths[row] < std::ssize(sequences[row]); --left) {
        const std::int64_t first =
            ops::KeyRange::seen_from(lengths[row], decoder.settings.window).begin.value();
        for (const std::int64_t page :
             count_from(first / cache.page_tokens, (lengths[row] / cache.page_tokens) + 1))
          listed[(row * columns) + page] = pages[(row * columns) + page];
        tokens.push_back(sequences[row][lengths[row]]);
        positions.push_back(lengths[row]++);
        rows.push_back(row);
      }
    }
    const Tensor page_table = Tensor::of_integers(DType::i32, {std::ssize(sequences), columns}, listed);
    const Tensors inputs = joined(joined({i32s(tokens), i32s(positions), i32s({})}, decoder.tables),
                                  {i32s(rows), page_table, pool});
    Tensor y;
    module.run(driver::as_inputs(inputs),
               [&](std::size_t output, std::span<const std::int64_t> shape, std::size_t) {
                 void* place = memory;
                 if (output == 0)
                   y = Tensor::create(DType::f32, {shape.begin(), shape.end()},
                                      [&](std::span<std::byte> bytes) { place = bytes.data(); });
                 return place;
               });
    const std::vector<double> elements = y.reals();
    for (std::size_t i = 0; i < elements.size(); ++i)
      results[rows[i / (elements.size() / rows.size())]].push_back(elements[i]);
  }
  return results;
}

TEST_P(OnEachTarget, PagedAttentionIsTheStatelessOneWhateverTheSteps) {
  for_trials(5, 2, [](Trial& trial) {
    const Decoder decoder(trial);
    const auto format = trial.one_of<CacheFormat>({CacheFormat::f32, CacheFormat::f16, CacheFormat::i8});
    SCOPED_TRACE(fmt::format("queries {}, values {}, window {}, format {}",
                             to_string(decoder.tables[0].type()), to_string(decoder.tables[2].type()),
                             decoder.settings.window, static_cast<int>(format)));
    graph::Function paged = decoder.function();
    const passes::PagedCache cache = passes::page_attention(paged, format);
    const runtime::Image image = trial.compiled(paged);
    // An emulated GPU is slow.
    const std::int64_t longest = std::getenv("INGOT_TEST_DEVICE") != nullptr ? 270 : trial.between(520, 800);
    std::vector<Integers> sequences =
        mapped(Integers{longest, trial.awkward(65), trial.between(1, longest / 2)}, [&](std::int64_t length) {
          return mapped(count_from(0, length), [&](std::int64_t) { return trial.between(0, poison - 1); });
        });

    const runtime::Module stateless = driver::load_here(decoder.function(), {});
    const runtime::Module one_thread(image, 1);
    const auto alone = mapped(sequences, [&](const Integers& tokens) {
      const Tensors inputs = joined({i32s(tokens), i32s(tokens), i32s({})}, decoder.tables);
      const Tensor wanted = driver::run_on_tensors(stateless, inputs)[0];
      const std::vector<double> got =
          generate(trial, one_thread, decoder, cache, {tokens}, [&] { return longest; })[0];
      EXPECT_TRUE(
          Reference(wanted, DType::f32, {}).accepts(Tensor::of_reals(DType::f32, wanted.shape(), got)));
      return got;
    });

    // Batches, chunks and threads change no bit, and a NaN reaches exactly the tokens that see it.
    const std::int64_t poisoned = trial.between(0, std::ssize(sequences[2]) - 1);
    sequences[2][poisoned] = poison;
    const auto together = generate(trial, runtime::Module(image, 3), decoder, cache, sequences,
                                   [&] { return trial.one_of<std::int64_t>({0, 1, 1, 1, 2, 5, 23, 100}); });
    const std::int64_t window = decoder.settings.window != 0 ? decoder.settings.window : longest;
    for (std::size_t row = 0; row < sequences.size(); ++row) {
      for (std::size_t i = 0; i < alone[row].size(); ++i) {
        const auto position = static_cast<std::int64_t>(i / (alone[row].size() / sequences[row].size()));
        const bool sees_poison = row == 2 && position >= poisoned && position < poisoned + window;
        if (!are_same(together[row][i], sees_poison ? std::nan("") : alone[row][i]))
          FAIL() << fmt::format("sequence {} has {} at position {}, and {} alone", row, together[row][i],
                                position, alone[row][i]);
      }
    }
  });
}

TEST_P(OnEachTarget, PagedAttentionStaysAccurateOverALongContext) {
  for_trials(1, 0, [](Trial& trial) {
    // Every page of the sequence is the same one, so its last token attends as its 64th does. With this many
    // groups, one split sums all of the segments.
    constexpr std::int64_t context = 131072;
    constexpr std::int64_t groups = 17;
    const auto random = [&](const Integers& shape) {
      return Tensor::of_reals(DType::f32, shape,
                              mapped(count_from(0, product(to_shape(shape)).value()),
                                     [&](std::int64_t) { return trial.between(0, 9999) / 1e4; }));
    };
    constexpr std::int64_t pages = context / ops::page_tokens;
    Tensors inputs{i32s({context - 1}), i32s({0}),
                   Tensor::of_integers(DType::i32, {1, pages}, Integers(pages)), random({1, groups, 2}),
                   random({1, groups, ops::PageLayout{DType::f32, 2, 3}.elements().value()})};
    graph::Function main{.output_names = {"y"}};
    graph::Builder builder(*main.body);
    const Terms x = mapped(count_from(0, std::ssize(inputs)), [&](std::int64_t i) {
      return builder.term(main.add_input(fmt::format("x{}", i), inputs[i].type()));
    });
    builder.yield({ops::paged_attention(x[3], {x[0], x[1], x[2]}, x[4], {}, 3)});

    const Tensor got = driver::run_on_tensors(runtime::Module(trial.compiled(main), 1), inputs)[0];
    inputs[0] = i32s({ops::page_tokens - 1});
    EXPECT_TRUE(interpret(main, inputs, DType::f32)[0].accepts(got));
  });
}

/// One step of tokens in any order, over a cache of two pages for each of two sequences.
struct Step {
  Step(Trial& trial, const Integers& positions, const Integers& sequences, const Integers& pages) {
    const ops::PageLayout layout{trial.one_of<DType>({DType::f32, DType::f16, DType::i8}), trial.awkward(17),
                                 trial.awkward(17)};
    const std::int64_t tokens = std::ssize(positions);
    const ops::TokenPlaces places{trial.input(i32s(positions)), trial.input(i32s(sequences)),
                                  trial.input(Tensor::of_integers(DType::i32, {2, 2}, pages))};
    // Bytes in this range make scales between 0.04 and 0.8.
    const Term cache = trial.input({4, 2, layout.elements()}, layout.dtype, 61, 63);
    written = ops::write_cache(cache, places, trial.input({tokens, 2, layout.depth}),
                               trial.input({tokens, 2, layout.width}));
    result = ops::paged_attention(
        trial.input({tokens, 4, layout.depth}), places, written,
        {.scale = layout.has_scales() ? 0.001 : 1, .window = trial.one_of<std::int64_t>({0, 5})},
        layout.width);
  }

  Term written;
  Term result;
};

TEST_P(OnEachTarget, PagedAttentionAgreesWithTheInterpreter) {
  for_trials(3, [](Trial& trial) {
    const Step step(trial, {63, 64, 65, 66, 0, 9, 127}, {0, 0, 0, 1, 1, 0, 1}, {2, 0, 3, 1});
    trial.expect_agreement({step.result, step.written});
  });
}

TEST_P(OnEachTarget, PagedAttentionChecksItsIndices) {
  // The position, the sequence and the page are each out of range in turn.
  std::size_t fault = 0;
  for_trials(3, 1, [&](Trial& trial) {
    Integers indices{70, 0, 1};
    const std::int64_t bad = indices[fault % 3] = Integers{128, -31, 77}[fault % 3];
    const Step step(trial, {indices[0]}, {indices[1]}, {0, indices[2], 2, 3});
    trial.expect_failure({step.result}, std::to_string(bad));
    ++fault;
  });
}

}  // namespace
}  // namespace ingot::testing
