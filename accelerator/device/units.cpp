#include "device/units.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace npu {
namespace {

/// One lane of an accumulator. It is unsigned, so that integer arithmetic wraps around.
using Lane = std::uint32_t;
using Accumulator = std::array<Lane, lanes>;

Accumulator get(Memories& memories, Word entry) {
  Accumulator accumulator;
  std::memcpy(&accumulator, memories.read(Memory::accumulators, entry).data(), sizeof accumulator);
  return accumulator;
}

void put(Memories& memories, Word entry, const Accumulator& accumulator) {
  std::memcpy(memories.write(Memory::accumulators, entry).data(), &accumulator, sizeof accumulator);
}

template <class Wide>
void widen(std::span<const std::byte> bytes, Format format, Wide* wide) {
  if (format == Format::u8)
    std::ranges::transform(bytes, wide, [](std::byte byte) { return static_cast<std::uint8_t>(byte); });
  else
    std::ranges::transform(bytes, wide, [](std::byte byte) { return static_cast<std::int8_t>(byte); });
}

/// Returns the bus cost of copying a box. Each row is one burst.
Cost cost_to_copy(const Box& box) {
  const Word bursts = box.planes * box.rows;
  const Word lines = box.columns * lines_of(box.format);
  return {.bus_cycles = bursts * burst_cycles(lines), .bus_bytes = bursts * lines * line_bytes};
}

std::vector<Word> offsets_of(std::span<const StridedLoop> nest) {
  std::vector<Word> offsets{0};
  for (const StridedLoop& loop : nest) {
    std::vector<Word> inner;
    for (const Word outer : offsets) {
      for (Word i = 0; i < loop.count; ++i) inner.push_back(outer + (i * loop.step));
    }
    offsets = std::move(inner);
  }
  return offsets;
}

/// Unpacks the weights into a row of the whole depth for each lane of each output, so that the host can use
/// its own dot-product instructions.
std::vector<std::int16_t> rows_of_weights(const Multiply& product, Word depth, Memories& memories) {
  std::vector<std::int16_t> rows(product.outputs * lanes * depth * lanes);
  for (Word output = 0; output < product.outputs; ++output) {
    for (Word step = 0; step < depth; ++step) {
      const auto square = memories.read(Memory::weights, product.weights + (output * depth) + step);
      for (Word lane = 0; lane < lanes; ++lane) {
        const Word row = (output * lanes) + lane;
        widen(square.subspan(lane * lanes, lanes), Format::i8, &rows[((row * depth) + step) * lanes]);
      }
    }
  }
  return rows;
}

double rounded(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::even: return std::nearbyint(x);
    case Rounding::away: return std::round(x);
    case Rounding::up: return std::floor(x + 0.5);
    case Rounding::down: return std::floor(x);
  }
  throw Fault("there is no such rounding");
}

/// Clamps and rounds a scaled value, and adds the zero point. NaN gives the lowest quantized value.
Word quantize(float steps, const Requantization& requant) {
  const auto least = static_cast<float>(requant.low - requant.zero);
  const auto most = static_cast<float>(requant.high - requant.zero);
  return static_cast<Word>(rounded(least < steps ? std::min(steps, most) : least, requant.rounding)) +
         requant.zero;
}

Lane apply(const Compute& compute, Lane left, Lane right) {
  const auto x = std::bit_cast<float>(left);
  const auto y = std::bit_cast<float>(right);
  switch (compute.operation) {
    case Operation::add_integers: return left + right;
    case Operation::subtract_integers: return left - right;
    case Operation::multiply_integers: return left * right;
    case Operation::add_floats: return std::bit_cast<Lane>(x + y);
    case Operation::subtract_floats: return std::bit_cast<Lane>(x - y);
    case Operation::multiply_floats: return std::bit_cast<Lane>(x * y);
    case Operation::to_float: return std::bit_cast<Lane>(static_cast<float>(static_cast<std::int32_t>(left)));
    case Operation::requantize: return static_cast<Lane>(quantize(x * y, compute.requant));
  }
  throw Fault("there is no such operation");
}

}  // namespace

Cost execute(const Load& load, Memories& memories) {
  const Box& box = load.box;
  const Margins& margins = load.margins;
  const Word lines = lines_of(box.format);
  const std::vector fill(lines * line_bytes, static_cast<std::byte>(margins.fill));
  Word entry = load.entry;
  const auto place = [&](std::span<const std::byte> item) {
    if (std::ssize(item) == entry_bytes(load.target)) {
      std::ranges::copy(item, memories.write(load.target, entry++).begin());
    } else {
      Accumulator accumulator;
      widen(item, box.format, accumulator.data());
      put(memories, entry++, accumulator);
    }
  };

  Cost cost = cost_to_copy(box);
  for (Word plane = 0; plane < box.planes; ++plane) {
    for (Word row = -margins.top; row < box.rows + margins.bottom; ++row) {
      for (Word column = -margins.left; column < box.columns + margins.right; ++column) {
        const bool is_margin = row < 0 || row >= box.rows || column < 0 || column >= box.columns;
        place(is_margin ? fill
                        : memories.read(load.source, box.row_address(plane, row) + (column * lines), lines));
        cost.cycles += is_margin ? 1 : 0;
      }
    }
  }
  return cost;
}

Cost execute(const Store& store, Memories& memories) {
  const Box& box = store.box;
  const Word lines = lines_of(box.format);
  Word entry = store.entry;
  for (Word plane = 0; plane < box.planes; ++plane) {
    for (Word row = 0; row < box.rows; ++row) {
      for (Word column = 0; column < box.columns; ++column) {
        Accumulator accumulator = get(memories, entry++);
        if (plane == box.planes - 1) std::fill(accumulator.begin() + store.last_lanes, accumulator.end(), 0);
        const auto item =
            memories.write(Memory::tensors, box.row_address(plane, row) + (column * lines), lines);
        if (box.format == Format::bits32)
          std::memcpy(item.data(), &accumulator, sizeof accumulator);
        else
          std::ranges::transform(accumulator, item.begin(),
                                 [](Lane lane) { return static_cast<std::byte>(lane); });
      }
    }
  }
  return cost_to_copy(box);
}

Cost execute(const Multiply& product, Memories& memories) {
  const std::vector<Word> pixels = offsets_of(product.pixels);
  const std::vector<Word> depth = offsets_of(product.depth);
  const std::vector<std::int16_t> weights = rows_of_weights(product, std::ssize(depth), memories);
  std::vector<std::int16_t> factors(depth.size() * lanes);
  Cost cost{.cycles = pipeline_cycles};
  for (Word pixel = 0; pixel < std::ssize(pixels); ++pixel) {
    for (std::size_t step = 0; step < depth.size(); ++step) {
      widen(memories.read(Memory::inputs, product.inputs + pixels[pixel] + depth[step]), product.input_format,
            &factors[step * lanes]);
    }
    auto row = weights.begin();
    for (Word output = 0; output < product.outputs; ++output) {
      const Word entry = product.sums + (output * std::ssize(pixels)) + pixel;
      Accumulator sums = product.accumulates != 0 ? get(memories, entry) : Accumulator{};
      for (Lane& sum : sums) {
        // The weights that a scratchpad holds are too few for this to overflow.
        sum += std::inner_product(factors.begin(), factors.end(), row, std::int32_t{0});
        row += std::ssize(factors);
      }
      put(memories, entry, sums);
      cost.cycles += std::ssize(depth);
    }
  }
  return cost;
}

Cost execute(const Compute& compute, Memories& memories) {
  const Word entries = compute.planes * compute.pixels;
  for (Word entry = 0; entry < entries; ++entry) {
    const auto fetch = [&](const Operand& operand) {
      return get(memories, operand.entry + (operand.is_row != 0 ? entry / compute.pixels : entry));
    };
    Accumulator result;
    std::ranges::transform(fetch(compute.left), fetch(compute.right), result.begin(),
                           [&](Lane left, Lane right) { return apply(compute, left, right); });
    put(memories, compute.target + entry, result);
  }
  return {.cycles = pipeline_cycles + (entries * vector_cycles_per_entry)};
}

}  // namespace npu
