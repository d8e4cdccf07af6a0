// Double buffering. Each scratchpad has two halves, which tiles and chunks take in turn. So the loads of one
// chunk never touch what the product of the last one reads, nor a tile's sums what the last one's store does,
// and `add_tokens` finds that they need not wait. That holds across layers too.
#include "compiler/scheduler.hpp"

#include <algorithm>

#include "compiler/tiling.hpp"

namespace npu {
namespace {

struct Range {
  Word first, count;
};

std::vector<Range> pieces_of(Word extent, Word size) {
  std::vector<Range> pieces;
  for (Word first = 0; first < extent; first += size)
    pieces.push_back({first, std::min(size, extent - first)});
  return pieces;
}

/// Of an image, or of a convolution's depth, whose rows and columns are taps.
struct Region {
  Range planes, rows, columns;

  Word pixels() const { return rows.count * columns.count; }
};

std::vector<Region> tiles_of(const Image& image, const Tiling& tiling) {
  std::vector<Region> tiles;
  for (const Range rows : pieces_of(image.height, tiling.tile.rows)) {
    for (const Range columns : pieces_of(image.width, tiling.tile.columns)) {
      for (const Range planes : pieces_of(image.planes(), tiling.tile.planes))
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
  for (const Range planes : pieces_of(convolution.input.tensor.image.planes(), size.planes)) {
    for (const Range rows : pieces_of(convolution.down.taps, size.tap_rows)) {
      for (const Range columns : pieces_of(convolution.across.taps, size.tap_columns))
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

/// A range, as what lies before an axis, on it and after it.
struct Clipped {
  Clipped(Range range, Word offset, Word extent)
      : before(std::clamp<Word>(offset - range.first, 0, range.count)),
        after(std::clamp<Word>(range.first + range.count - offset - extent, 0, range.count)),
        inside{std::clamp<Word>(range.first - offset, 0, extent - 1), range.count - before - after} {}

  Word before, after;
  Range inside;
};

Load load_of(const Source& source, const Region& region, Memory target, Word entry = 0) {
  const Clipped rows(region.rows, source.top, source.tensor.image.height);
  const Clipped columns(region.columns, source.left, source.tensor.image.width);
  return {.source = Memory::tensors,
          .box = box_of(source.tensor, {region.planes, rows.inside, columns.inside}),
          .margins = {rows.before, rows.after, columns.before, columns.after, source.fill},
          .target = target,
          .entry = entry};
}

/// Some of the constants, which are read as an image is.
Load load_of(const Tensor& constants, const Region& region, Memory target, Word entry = 0) {
  return {.source = Memory::constants, .box = box_of(constants, region), .target = target, .entry = entry};
}

/// Remembers what the halves of a scratchpad hold. A tensor is written only once, so that never goes stale.
class Halves {
 public:
  explicit Halves(Word entries) : half_entries_(entries / 2) {}

  /// The entry where what it loads will be. It adds the load unless that is there already.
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
  /// A tile's half of the accumulators has its rows, its operands and its sums, in that order.
  Operand place_of(const Register& held, const Layer& layer, const Region& tile) const {
    const Word planes = tile.planes.count;
    if (held.kind == Register::Kind::row) return {accumulators_ + (held.number * planes), 1};
    const Word number = held.kind == Register::Kind::sums ? std::ssize(layer.operands) : held.number;
    return {accumulators_ + ((layer.rows + (number * tile.pixels())) * planes), 0};
  }

  void multiply(const Layer& layer, const Region& tile, const Region& chunk, bool accumulates) {
    const auto& [input, down, across, address] = *layer.convolution;
    const Image& image = input.tensor.image;

    // The weights come first: they need not wait for the last layer's stores.
    const Tensor squares{
        {Format::square, image.planes(), layer.convolution->taps(), layer.result.image.channels}, address};
    const Range taps{(chunk.rows.first * across.taps) + chunk.columns.first, chunk.pixels()};
    const Word weights =
        weights_.fetch(load_of(squares, {tile.planes, chunk.planes, taps}, Memory::weights), instructions_);

    const auto read_by = [](const Slide& slide, Range positions, Range some_taps) {
      return Range{(positions.first * slide.stride) + (some_taps.first * slide.dilation),
                   slide.reach(positions.count, some_taps.count)};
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

  void finish(const Layer& layer, const Region& tile) {
    const auto place = [&](const Register& held) { return place_of(held, layer, tile); };
    if (layer.rows > 0) {
      const Tensor rows{{Format::bits32, layer.rows, layer.result.image.planes(), lanes}, layer.rows_address};
      instructions_.push_back({load_of(rows, {{0, 1}, {0, layer.rows}, tile.planes}, Memory::accumulators,
                                       place({Register::Kind::row}).entry)});
    }
    for (Word number = 0; const Source& operand : layer.operands) {
      instructions_.push_back(
          {load_of(operand, tile, Memory::accumulators, place({Register::Kind::operand, number++}).entry)});
    }
    for (const Step& step : layer.steps) {
      instructions_.push_back({Compute{step.operation, place(step.target).entry, place(step.left),
                                       place(step.right), tile.planes.count, tile.pixels(), step.codes}});
    }
  }

  void store(const Layer& layer, const Region& tile) {
    const Word last_plane = tile.planes.first + tile.planes.count - 1;
    instructions_.push_back({Store{place_of(layer.outcome, layer, tile).entry, box_of(layer.result, tile),
                                   std::min(lanes, layer.result.image.channels - (last_plane * lanes))}});
  }

  std::vector<Instruction> instructions_;
  Halves inputs_{input_entries};
  Halves weights_{weight_entries};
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
