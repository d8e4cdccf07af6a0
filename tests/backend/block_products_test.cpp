// Products with weights in block formats, and the packed layout that they read.
#include <gmock/gmock.h>

#include "harness.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/blocks/decode_blocks.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

/// Returns ggml's formats and a few affine ones of each kind.
std::vector<const BlockFormat*> sample_formats() {
  return joined(
      mapped(block_formats(), [](const BlockFormat& format) { return &format; }),
      mapped(std::vector{"affine2x16_f16", "affine2x128_bf16_f32", "affine4x16_f32_f16", "affine4x32_f32",
                         "affine4x256_f16_bf16", "affine8x64_bf16", "affine8x32_f16_f32"},
             block_format_named));
}

/// Returns random blocks as they are stored, u8[rows, blocks, bytes]. Their weights are at most about 1.
Tensor random_blocks(std::uint64_t seed, const BlockFormat& format, std::int64_t rows, std::int64_t depth) {
  std::mt19937_64 random(seed);
  const Integers shape{rows, ceil_divide(depth, format.elements).value(), format.bytes};
  return Tensor::create(DType::u8, shape, [&](std::span<std::byte> bytes) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    const auto set = [&](const BlockFactor& factor, int bits) {
      const auto values = mapped(count_from(0, rows * shape[1]), [&](std::int64_t) {
        const double value =
            std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), -bits - factor.multipliers.bits());
        return factor.dtype == DType::f8e8m0 ? std::abs(value) : value;
      });
      const Tensor stored = Tensor::of_reals(factor.dtype, {rows * shape[1]}, values);
      const std::int64_t size = size_of(factor.dtype);
      for (std::int64_t i = 0; i < stored.elements(); ++i)
        std::memcpy(&bytes[(i * format.bytes) + factor.start], stored.data() + (i * size), size);
    };
    set(format.scale, format.values.levels.empty() ? format.values.bits() : 6);
    if (format.offset) set(*format.offset, 0);
  });
}

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data(), static_cast<std::size_t>(tensor.bytes())};
}

Tensor packed(const BlockFormat& format, const Tensor& stored, std::int64_t depth) {
  return Tensor::create(
      DType::u8, packed_shape(format, stored.shape()[0], depth),
      [&](std::span<std::byte> panels) { pack_rows(format, depth, bytes_of(stored), panels); });
}

std::vector<double> decoded(const DecodeBlocks& op, const Tensor& bytes) {
  return interpreter::apply_operator(std::make_shared<DecodeBlocks>(op), {bytes}).front().reals();
}

/// Returns decoded matrices of random weights, which are a constant or an input.
Term random_matrices(Trial& trial, const BlockFormat& format, const Integers& experts, std::int64_t rows,
                     std::int64_t depth) {
  const std::int64_t all_rows = (product(to_shape(experts)) * round_up(rows, panel_rows)).value();
  const Tensor panels = packed(format, random_blocks(trial.between(0, 999), format, all_rows, depth), depth);
  const Tensor stack(DType::u8, joined(experts, packed_shape(format, rows, depth)), panels.storage());
  return decode_blocks(trial.coin() ? trial.input(stack) : constant(trial.builder(), stack), format, rows,
                       depth);
}

Term times_transposed(Term x, Term w) { return matmul(x, move_axis(w, w.rank() - 1, w.rank() - 2)); }

/// Usually whole blocks.
std::int64_t random_depth(Trial& trial, const BlockFormat& format) {
  const std::int64_t depth = trial.between(1, 300);
  return trial.between(0, 2) == 0 ? depth : round_up(depth, format.elements).value();
}

TEST(BlockPacking, KeepsEveryWeight) {
  for (const BlockFormat* format : sample_formats()) {
    const std::int64_t rows = 19;
    const std::int64_t depth = format->is_quantized() ? (2 * format->elements) - 3 : 800;
    const Tensor stored = random_blocks(0, *format, rows, depth);
    EXPECT_EQ(decoded(DecodeBlocks(format->name, rows, depth), packed(*format, stored, depth)),
              decoded(DecodeBlocks(format->name, rows, depth, false), stored))
        << format->name;
  }
}

TEST(BlockPacking, BuildsAffineBlocksFromTheirParts) {
  constexpr std::int64_t rows = 70;
  constexpr std::int64_t depth = 21;
  const auto series = [](std::int64_t count, std::int64_t modulus) {
    return mapped(count_from(0, count), [&](std::int64_t i) { return i * 37 % 251 % modulus; });
  };
  for (const int bits : {2, 4, 8}) {
    const Integers values = series(rows * depth, 1 << bits);
    const Integers factors = series(rows * 2, 9);
    const Tensor transposed =
        Tensor::of_integers(DType::u8, {depth, rows}, values).view({rows, depth}, {1, rows});
    const auto tensor = [&](DType dtype) { return Tensor::of_integers(dtype, {rows, 2}, factors); };
    for (const auto offset : {std::optional<DType>(), std::optional(DType::f32)}) {
      const BlockFormat& format = *affine_format(bits, 16, DType::f16, offset);
      const auto wanted = mapped(count_from(0, rows * depth), [&](std::int64_t i) {
        const std::int64_t value = values[(i % depth * rows) + (i / depth)];
        return static_cast<double>(factors[(i / depth * 2) + (i % depth / 16)] *
                                   (value + (offset ? 1 : -(1 << (bits - 1)))));
      });
      EXPECT_EQ(decoded(DecodeBlocks(format.name, rows, depth),
                        pack_affine(format, transposed, tensor(DType::f16), tensor(DType::f32))),
                wanted)
          << format.name;
    }
  }
}

TEST(BlockQuantizer, IsAtLeastAsAccurateAsScalingByTheExtreme) {
  constexpr std::int64_t depth = 3200;
  std::mt19937_64 random(0);
  std::vector<float> values = mapped(count_from(0, depth), [&](std::int64_t i) {
    return i < 32 ? 0.0F : std::normal_distribution<float>()(random);
  });
  for (const auto& [name, lowest, highest] :
       {std::tuple("q4_0", -8.0, 7.0), std::tuple("q8_0", -127.0, 127.0)}) {
    const BlockFormat& format = *block_format_named(name);
    const auto quantized = [&](const std::vector<float>& floats) {
      return Tensor::create(DType::u8, {1, depth / 32, format.bytes},
                            [&](std::span<std::byte> blocks) { quantize_blocks(format, floats, blocks); });
    };
    const std::vector<double> got = decoded(DecodeBlocks(name, 1, depth, false), quantized(values));
    EXPECT_THAT(part(got, 0, 32), ::testing::Each(0.0));
    double error = 0;
    double plain_error = 0;
    for (std::size_t i = 32; i < values.size(); ++i) {
      const double step = std::ranges::max(std::span(values).subspan(i / 32 * 32, 32), {},
                                           [](float x) { return std::abs(x); }) /
                          lowest;
      const double stored_step = decode_narrow(DType::f16, encode_narrow(DType::f16, step));
      plain_error += std::pow((std::min(std::round(values[i] / step), highest) * stored_step) - values[i], 2);
      error += std::pow(got[i] - values[i], 2);
    }
    EXPECT_LE(error, plain_error) << name;
    for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 1e8F}) {
      std::vector<float> spoilt = values;
      spoilt[77] = bad;
      EXPECT_THAT([&] { quantized(spoilt); },
                  ::testing::ThrowsMessage<Error>(::testing::HasSubstr("cannot be stored as")));
    }
  }
}

TEST_P(OnEachTarget, MultipliesByBlocks) {
  const std::vector<const BlockFormat*> formats = sample_formats();
  std::size_t number = std::string_view(GetParam()).back();
  for_trials(static_cast<int>(formats.size()), [&](Trial& trial) {
    trial.vary_dots();
    const BlockFormat& format = *formats[number++ * 3 % formats.size()];
    const std::int64_t depth = random_depth(trial, format);
    const std::int64_t columns = trial.awkward(65);
    Shape shape{trial.maybe_symbolic(trial.awkward(24)), depth};
    if (trial.between(0, 3) == 0) shape.insert(shape.begin(), trial.maybe_symbolic(2));
    const Term x = trial.input(shape);
    const Term w = random_matrices(trial, format, {}, columns, depth);
    const Term y = times_transposed(trial.between(0, 2) > 0 ? round_blocks(x) : x, w);
    trial.expect_agreement({trial.coin() ? relu(y + trial.input({columns})) : y});
  });
}

TEST_P(OnEachTarget, MultipliesSeveralBandsOfRowsByBlocks) {
  for_trials(2, [](Trial& trial) {
    const Term x = trial.input({trial.symbolic(trial.between(270, 300)), 20});
    const Term w = random_matrices(trial, *block_format_named("q4_1"), {}, 5, 20);
    trial.expect_agreement({times_transposed(trial.coin() ? round_blocks(x) : x, w)});
  });
}

TEST_P(OnEachTarget, MultipliesByChosenExperts) {
  for_trials(6, [](Trial& trial) {
    trial.vary_dots();
    const BlockFormat& format = *block_format_named(trial.one_of<std::string>({"f16", "q4_0", "q5_1"}));
    const std::int64_t experts = trial.one_of<std::int64_t>({1, 3, 12});
    const std::int64_t tokens = experts == 1 ? 140 : trial.one_of<std::int64_t>({1, 3, 20});
    const std::int64_t columns = experts == 1 ? 3 : trial.awkward(33);
    const Dim n = trial.maybe_symbolic(tokens);
    const Term x = trial.input({n, trial.between(1, 2), experts == 1 ? 1 : trial.between(1, 2), 32});
    const Term chosen = trial.input({n, 2}, DType::i32, -1, experts - 1);
    const Term w = gather(random_matrices(trial, format, {experts}, columns, 32), chosen, 0);
    trial.expect_agreement({times_transposed(trial.coin() ? round_blocks(x) : x, w)});
  });
}

TEST_P(OnEachTarget, RefusesAnExpertThatDoesNotExist) {
  for_trials(2, [](Trial& trial) {
    const std::int64_t tokens = trial.one_of<std::int64_t>({2, 9});
    Integers positions(tokens, 1);
    positions.back() = 4;
    const Term chosen = trial.input(Tensor::of_integers(DType::i64, {tokens}, positions));
    const Term w = gather(random_matrices(trial, *block_format_named("f16"), {4}, 8, 8), chosen, 0);
    trial.expect_failure({times_transposed(trial.input({tokens, 1, 8}), w)}, "out of range");
  });
}

TEST_P(OnEachTarget, GathersRowsOfBlocks) {
  for_trials(6, [](Trial& trial) {
    const BlockFormat& format = *trial.one_of(sample_formats());
    const Term w = random_matrices(trial, format, {}, 20, random_depth(trial, format));
    trial.expect_agreement({gather(w, trial.input({trial.maybe_symbolic(3)}, DType::i32, 0, 19), 0)});
  });
}

// The interpreter finds all these elements equal, so the compiled code must too.
TEST_P(OnEachTarget, GivesARowOfABlockProductTheSameBitsInAnyBatch) {
  for_trials(4, 0, [](Trial& trial) {
    trial.vary_dots();
    const BlockFormat& format = *trial.one_of(sample_formats());
    const std::int64_t depth = 1024;
    const Term x = trial.input({17, depth});
    const Term w = random_matrices(trial, format, {}, 1, depth);
    const bool rounds = trial.coin();
    const auto product_of = [&](std::int64_t first) {
      const Term rows = slice(x, 0, first, 17 - first);
      return slice(times_transposed(rounds ? round_blocks(rows) : rows, w), 0, 16 - first, 1);
    };
    const Term in_many = product_of(0);
    trial.expect_agreement({equal(product_of(16), in_many), equal(product_of(15), in_many)});
  });
}

}  // namespace
}  // namespace ingot::testing
