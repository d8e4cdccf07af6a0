// Emits each layer's tiled loop nest, unrolled, with double buffering:
//
//   for each tile of the result:
//     for each chunk of the depth:  load weights;  load inputs;  multiply
//     load constant rows and operands;  run the vector steps;  store
//
// Each scratchpad has two halves, which tiles and chunks use alternately. So one chunk's loads never touch
// what the previous multiply reads, and a tile's sums never touch what the previous store reads, and
// `add_tokens` finds that they need not wait. That holds across layers too.
#include "compiler/scheduler.hpp"

#include <algorithm>

#include "compiler/tiling.hpp"

namespace npu {
namespace {

struct Range {
  Word first, count;
};

std::vector<Range> split_extent(Word extent, Word size) {
  std::vector<Range> parts;
  for (Word first = 0; first < extent; first += size)
    parts.push_back({first, std::min(size, extent - first)});
  return parts;
}

/// A box within an image, or within a convolution's depth, where the rows and columns are taps.
struct Region {
  Range planes, rows, columns;

  Word pixels() const { return rows.count * columns.count; }
};

std::vector<Region> tiles_of(const Image& image, const Tiling& tiling) {
  std::vector<Region> tiles;
  for (const Range rows : split_extent(image.height, tiling.tile.rows)) {
    for (const Range columns : split_extent(image.width, tiling.tile.columns)) {
      for (const Range planes : split_extent(image.planes(), tiling.tile.planes))
        tiles.push_back({planes, rows, columns});
    }
  }
  const auto planes_first = [](const Region& tile) {
    return std::array{tile.planes.first, tile.rows.first, tile.columns.first};
  };
  if (tiling.keeps_weights) std::ranges::sort(tiles, {}, planes_first);
  return tiles;
}

std::vector<Region> chunks_of(const Convolution& convolution, const Chunk& size) {
  std::vector<Region> chunks;
  for (const Range planes : split_extent(convolution.input.tensor.image.planes(), size.planes)) {
    for (const Range rows : split_extent(convolution.down.taps, size.tap_rows)) {
      for (const Range columns : split_extent(convolution.across.taps, size.tap_columns))
        chunks.push_back({planes, rows, columns});
    }
  }
  return chunks;
}

Box box_of(const Tensor& tensor, const Region& region) {
  const auto& [planes, rows, columns] = region;
  const Image& image = tensor.image;
  const Word lines = lines_of(image.format);
  const Word first = (((planes.first * image.height) + rows.first) * image.width) + columns.first;
  return {.format = image.format,
          .address = tensor.address + (first * lines),
          .planes = planes.count,
          .rows = rows.count,
          .columns = columns.count,
          .plane_stride = image.height * image.width * lines,
          .row_stride = image.width * lines};
}

/// Splits a range into the padding before an axis, the part inside it, and the padding after it.
struct Clipped {
  Clipped(Range range, Word offset, Word extent)
      : before(std::clamp<Word>(offset - range.first, 0, range.count)),
        after(std::clamp<Word>(range.first + range.count - offset - extent, 0, range.count)),
        inside{std::clamp<Word>(range.first - offset, 0, extent - 1), range.count - before - after} {}

  Word before, after;
  Range inside;
};

Load load_of(const PaddedTensor& source, const Region& region, Memory target, Word entry = 0) {
  const Clipped rows(region.rows, source.top, source.tensor.image.height);
  const Clipped columns(region.columns, source.left, source.tensor.image.width);
  return {.source = Memory::tensors,
          .box = box_of(source.tensor, {region.planes, rows.inside, columns.inside}),
          .margins = {rows.before, rows.after, columns.before, columns.after, source.fill},
          .target = target,
          .entry = entry};
}

/// Returns a load of constants, which are addressed like an image.
Load load_of(const Tensor& constants, const Region& region, Memory target, Word entry = 0) {
  return {.source = Memory::constants, .box = box_of(constants, region), .target = target, .entry = entry};
}

/// Remembers what the two halves of a scratchpad hold. A tensor is written only once, so the record never
/// goes stale.
class DoubleBuffer {
 public:
  explicit DoubleBuffer(Word entries) : half_entries_(entries / 2) {}

  /// Returns the entry that will hold the loaded data. Emits the load unless a half holds that data already.
  Word fetch(Load load, std::vector<Instruction>& instructions) {
    if (held_[current_] != load) current_ = 1 - current_;
    const Word entry = current_ * half_entries_;
    if (held_[current_] == load) return entry;
    held_[current_] = load;
    load.entry = entry;
    instructions.push_back({load});
    return entry;
  }

 private:
  Word half_entries_;
  std::array<std::optional<Load>, 2> held_;
  Word current_ = 1;
};

class Scheduler {
 public:
  void add(const Layer& layer) {
    const Tiling tiling = choose_tiling(layer);
    const auto chunks =
        layer.convolution ? chunks_of(*layer.convolution, tiling.chunk) : std::vector<Region>();
    for (const Region& tile : tiles_of(layer.result.image, tiling)) {
      accumulators_ = (accumulator_entries / 2) - accumulators_;
      for (const Region& chunk : chunks) multiply(layer, tile, chunk, &chunk != &chunks.front());
      finish(layer, tile);
      store(layer, tile);
    }
  }

  std::vector<Instruction> instructions() && { return std::move(instructions_); }

 private:
  /// Returns a register's address. A tile's half of the accumulators holds its constant rows, its operands
  /// and its sums, in that order.
  Operand place_of(const Register& held, const Layer& layer, const Region& tile) const {
    const Word planes = tile.planes.count;
    if (held.kind == Register::Kind::row) return {accumulators_ + (held.number * planes), 1};
    const Word number = held.kind == Register::Kind::sums ? std::ssize(layer.operands) : held.number;
    return {accumulators_ + ((layer.rows + (number * tile.pixels())) * planes), 0};
  }

  void multiply(const Layer& layer, const Region& tile, const Region& chunk, bool accumulates) {
    const auto& [input, down, across, address] = *layer.convolution;
    const Image& image = input.tensor.image;

    // The weights are loaded first, since they need not wait for the previous layer's stores.
    const Tensor squares{
        {Format::square, image.planes(), layer.convolution->taps(), layer.result.image.channels}, address};
    const Range taps{(chunk.rows.first * across.taps) + chunk.columns.first, chunk.pixels()};
    const Word weights =
        weights_.fetch(load_of(squares, {tile.planes, chunk.planes, taps}, Memory::weights), instructions_);

    const auto read_by = [](const WindowAxis& window, Range positions, Range some_taps) {
      return Range{(positions.first * window.stride) + (some_taps.first * window.dilation),
                   window.reach(positions.count, some_taps.count)};
    };
    const Region patch{chunk.planes, read_by(down, tile.rows, chunk.rows),
                       read_by(across, tile.columns, chunk.columns)};
    const Word inputs = inputs_.fetch(load_of(input, patch, Memory::inputs), instructions_);

    const Word pitch = patch.columns.count;
    instructions_.push_back({Multiply{
        .sums = place_of({Register::Kind::sums}, layer, tile).entry,
        .inputs = inputs,
        .weights = weights,
        .outputs = tile.planes.count,
        .pixels = {{{tile.rows.count, down.stride * pitch}, {tile.columns.count, across.stride}}},
        .depth = {{{chunk.planes.count, patch.pixels()},
                   {chunk.rows.count, down.dilation * pitch},
                   {chunk.columns.count, across.dilation}}},
        .input_format = image.format,
        .accumulates = accumulates ? 1 : 0,
    }});
  }

  /// Emits a tile's epilogue: the loads of its constant rows and operands, and the vector steps.
  void finish(const Layer& layer, const Region& tile) {
    const auto place = [&](const Register& held) { return place_of(held, layer, tile); };
    if (layer.rows > 0) {
      const Tensor rows{{Format::bits32, layer.rows, layer.result.image.planes(), lanes}, layer.rows_address};
      instructions_.push_back({load_of(rows, {{0, 1}, {0, layer.rows}, tile.planes}, Memory::accumulators,
                                       place({Register::Kind::row}).entry)});
    }
    for (Word number = 0; const PaddedTensor& operand : layer.operands) {
      instructions_.push_back(
          {load_of(operand, tile, Memory::accumulators, place({Register::Kind::operand, number++}).entry)});
    }
    for (const VectorStep& step : layer.steps) {
      instructions_.push_back({Compute{step.operation, place(step.target).entry, place(step.left),
                                       place(step.right), tile.planes.count, tile.pixels(), step.requant}});
    }
  }

  void store(const Layer& layer, const Region& tile) {
    const Word last_plane = tile.planes.first + tile.planes.count - 1;
    instructions_.push_back({Store{place_of(layer.output, layer, tile).entry, box_of(layer.result, tile),
                                   std::min(lanes, layer.result.image.channels - (last_plane * lanes))}});
  }

  std::vector<Instruction> instructions_;
  DoubleBuffer inputs_{input_entries};
  DoubleBuffer weights_{weight_entries};
  /// Where the current tile's half starts.
  Word accumulators_ = 0;
};

}  // namespace

std::vector<Instruction> schedule(std::span<const Layer> layers) {
  Scheduler scheduler;
  for (const Layer& layer : layers) scheduler.add(layer);
  return std::move(scheduler).instructions();
}

}  // namespace npu
