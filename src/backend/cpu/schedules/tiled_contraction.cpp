#include "backend/cpu/schedules/tiled_contraction.hpp"

#include "backend/cpu/algorithm.hpp"
#include "ir/ops/blocks/block_reader.hpp"
#include "ir/ops/blocks/decode_blocks.hpp"

namespace ingot::cpu {

TiledContraction::Epilogue TiledContraction::epilogue_of(const graph::Node& anchor) {
  constexpr std::size_t few_nodes = 8;
  std::vector<const graph::Node*> nodes{&anchor};
  Epilogue kind = Epilogue::brief;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [reader, operand] : nodes[i]->result()->uses()) {
      if (reader->results().empty() || reader->as<ops::Reduction>() != nullptr || contains(nodes, reader))
        continue;
      const auto* elementwise = reader->as<ops::Elementwise>();
      if (elementwise != nullptr && elementwise->is_costly()) return Epilogue::costly;
      nodes.push_back(reader);
      if (elementwise == nullptr || nodes.size() > few_nodes) kind = Epilogue::lengthy;
    }
  }
  return kind;
}

TiledContraction::TiledContraction(loops::Elements& elements, const graph::Node& node, const Target& target)
    : elements_(elements),
      code_(elements.code()),
      node_(node),
      target_(target),
      types_(node.operand_types()),
      product_(node, target),
      packed_(node.operand(1)->producer()->operand(0)),
      width_(product_.is_decoded ? choose_algorithm(target, node, false).width
                                 : panel_width(*node.operand(1)->producer())),
      lanes_(target.lanes(product_.dtype)),
      epilogue_(epilogue_of(node)) {
  split_depth();
}

Index TiledContraction::index_of(const Panel& panel, const Dim& row, const Dim& column) const {
  const Shape& shape = node_.result()->shape();
  return joined(joined(panel.outer, unflatten(row, part(shape, panel.outer.size(), shape.size() - 1))),
                {panel.group * product_.columns + column});
}

ops::Summand TiledContraction::summand(const Index& index, const Index& point) const {
  return node_.as<ops::Contraction>()->summand(index, point, types_);
}

/// Splits the depth's axes into outer loops and an inner run. The run takes as many trailing axes as the
/// first operand stores with one constant stride.
void TiledContraction::split_depth() {
  const Shape& depth = product_.depth;
  // Returns whether the axes from `outer` on have one stride, and if so stores it in `run_stride_`.
  const auto try_merge_axes = [&](std::size_t outer) {
    if (node_.operand(0)->producer() != nullptr) return false;
    const Shape run = part(depth, outer, depth.size());
    const Dim step = Dim::symbol("#step", 0, ingot::product(run) - 1);
    const Index point = joined(Index(outer), unflatten(step, run));
    const Index element = summand(Index(node_.result()->shape().size()), point).factors[0];
    const auto stride = stride_along(elements_.offset(node_.operand(0), element), step);
    run_stride_ = stride.value_or(run_stride_);
    return stride.has_value();
  };
  std::size_t outer = depth.size() - 1;
  while (outer > 0 && try_merge_axes(outer - 1)) --outer;
  runs_ = part(depth, 0, outer);
  run_ = part(depth, outer, depth.size());
  run_steps_ = ingot::product(run_) / product_.step.depth;
}

/// Returns an element of the first operand. A run of several axes is addressed by its stride, to avoid
/// divisions.
Val TiledContraction::factor(const Index& index, const Index& outer_point, const Dim& position) const {
  const graph::Value* operand = node_.operand(0);
  if (run_.size() == 1)
    return elements_.at(operand, summand(index, joined(outer_point, {position})).factors[0]);
  const Index first = summand(index, joined(outer_point, Index(run_.size()))).factors[0];
  return code_.load(elements_.pointer(operand), elements_.offset(operand, first) + position * run_stride_);
}

Dim TiledContraction::start_of(const Panel& panel, const DepthSlice& slice) const {
  if (product_.is_decoded) return start_of_blocks(panel.number * width_, first_step(slice));
  const Index corner = summand(index_of(panel, 0, 0), Index(product_.depth.size())).factors[1];
  const Index first = joined({panel.group * panels() + panel.number}, part(corner, 0, corner.size() - 1));
  return elements_.offset(packed_, joined(first, {0})) + first_step(slice) * step_size();
}

/// Returns the offset of the interleaved blocks that hold one weight of a quantized filter.
Dim TiledContraction::start_of_blocks(const Dim& column, const Dim& depth) const {
  const ops::BlockFormat& format = node_.operand(1)->producer()->as<ops::DecodeBlocks>()->format();
  return elements_.offset(packed_, {column / ops::panel_rows, depth / format.elements, 0});
}

// Quantized values are decoded a word at a time, so a slice may have a few more steps at either end.
Val TiledContraction::memory_to_widen(const Dim& steps) const {
  return elements_.scratch(product_.dtype,
                           (steps + (product_.is_decoded ? 2 * ops::values_per_word : 0)) * width_);
}

/// Decodes the words that hold a slice of a panel, and returns the address of the slice's first step.
Val TiledContraction::decode(const Panel& panel, const DepthSlice& slice, Val memory) const {
  const ops::BlockFormat& format = node_.operand(1)->producer()->as<ops::DecodeBlocks>()->format();
  const Dim first = first_step(slice);
  const Dim first_word = first / ops::values_per_word;
  const Dim end_word = ceil_divide(first + slice.runs.count * slice.steps.count, ops::values_per_word);
  const Dim last_vector = (product_.columns - 1) / lanes_;
  code_.loop(width_ / lanes_, [&](const Dim& vector) {
    // The last panel may reach past the last column. There it repeats the last vector.
    const Dim column =
        as_symbol(code_, min(panel.number * (width_ / lanes_) + vector, last_vector), last_vector) * lanes_;
    code_.loop(end_word - first_word, [&](const Dim& word) {
      const Dim depth =
          as_symbol(code_, first_word + word, ingot::product(product_.depth)) * ops::values_per_word;
      const Val blocks = code_.address(elements_.pointer(packed_), start_of_blocks(column, depth));
      code_.lanes(lanes_, [&](const Dim& lane) {
        const ops::BlockReader reader(
            code_, format, [&](const Dim& start, std::int64_t size, const Dim& within, int count) {
              const Val units = code_.as_pointer(code_.address(blocks, start * ops::panel_rows),
                                                 integer_dtype(size, false));
              const Val unit = convert(code_.load(units, column % ops::panel_rows + lane), DType::u32);
              return count == size ? unit : (unit >> convert(code_.value(within * 8), DType::u32)) & 0xff;
            });
        for (int i = 0; i < ops::values_per_word; ++i) {
          code_.store(memory, (word * ops::values_per_word + i) * width_ + vector * lanes_ + lane,
                      reader.weight(depth % format.elements + i, /*is_packed=*/true));
        }
      });
    });
  });
  return code_.address(memory, first % ops::values_per_word * width_);
}

TiledContraction::Panel TiledContraction::widen(Panel panel, const DepthSlice& slice, Val memory) const {
  if (product_.is_decoded) {
    panel.widened = decode(panel, slice, memory);
    return panel;
  }
  const Val weights = code_.address(elements_.pointer(packed_), start_of(panel, slice));
  code_.loop(slice.runs.count * slice.steps.count, [&](const Dim& step) {
    code_.lanes(lanes_, [&](const Dim& lane) {
      for (std::int64_t column = 0; column < width_; column += lanes_)
        code_.store(memory, step * width_ + column + lane,
                    code_.load(weights, step * width_ + column + lane));
    });
  });
  panel.widened = memory;
  return panel;
}

RegisterTile TiledContraction::tile(int height, std::int64_t panels) const {
  return {code_, target_, product_.step, height, width_, panels};
}

void TiledContraction::add(const RegisterTile& tile, const std::vector<Panel>& panels, const Dim& first_row,
                           const DepthSlice& slice, const std::optional<Prefetch>& prefetch) const {
  const Val weights = elements_.pointer(packed_);
  const auto starts = mapped(panels, [&](const Panel& panel) { return start_of(panel, slice); });
  code_.loop(slice.runs.count, [&](const Dim& run) {
    const Index outer_point = unflatten(slice.runs.first + run, runs_);
    const Dim first = slice.steps.first * product_.step.depth;
    const auto left = [&](int row, const Dim& depth) {
      return factor(index_of(panels.front(), first_row + row, 0), outer_point, first + depth);
    };
    const auto right = [&](const Dim& depth, const Dim& position) {
      const std::int64_t panel = position.constant_term() / step_size();
      const Dim own = position - panel * step_size();
      const Dim step = run * run_steps_ + depth / product_.step.depth;
      if (const auto& copy = panels[panel].widened) return code_.load(*copy, step * step_size() + own);
      return code_.load(weights, starts[panel] + step * step_size() + own);
    };
    tile.add(slice.steps.count, left, right, [&](const Dim& step) {
      if (prefetch) prefetch->at_step(code_, weights, run * run_steps_ + step);
    });
  });
}

void TiledContraction::finish(const Panel& panel, const LoopRange& rows, Val sums, Sink sink) const {
  const Shape& shape = node_.result()->shape();
  const Dim last_row = ingot::product(part(shape, panel.outer.size(), shape.size() - 1)) - 1;
  const Dim whole_panels = product_.columns / width_;
  const auto emit_element = [&](const Dim& step, const Dim& first_column, const Dim& column) {
    elements_.pin(node_.result(), code_.load(sums, step * width_ + column));
    sink(index_of(panel, as_symbol(code_, rows.first + step, last_row), first_column + column));
  };
  const auto whole = [&] {
    const Dim first_column = as_symbol(code_, panel.number, whole_panels - 1) * width_;
    const std::int64_t vectors = width_ / lanes_;
    // A costly epilogue is interleaved into this many independent dependency chains, to hide its latency.
    constexpr std::int64_t chains = 6;
    const std::int64_t together = epilogue_ == Epilogue::costly ? ceil_divide(chains, vectors) : 1;
    code_.interleaved_loop(rows.count, together, [&](const Dim& step) {
      code_.interleave(vectors, [&](std::int64_t vector) {
        code_.lanes(lanes_,
                    [&](const Dim& lane) { emit_element(step, first_column, vector * lanes_ + lane); });
      });
    });
  };
  const auto partial = [&] {
    code_.loop(rows.count, [&](const Dim& step) {
      code_.vector_loop(product_.columns % width_, lanes_,
                        [&](const Dim& column) { emit_element(step, whole_panels * width_, column); });
    });
  };
  if (product_.columns % width_ == 0) return whole();
  code_.branch(code_.all_nonnegative({whole_panels - 1 - panel.number}), whole, partial);
}

/// Whether to run the epilogue straight from registers. That saves storing and reloading the sums, which
/// matters in a shallow product, but repeats the epilogue's code for each vector.
bool TiledContraction::finishes_in_registers() const {
  constexpr std::int64_t few_steps = 256;
  return epilogue_ == Epilogue::brief && product_.columns % width_ == 0 &&
         ingot::product(product_.rows).is_constant() && estimate(product_.steps()) <= few_steps;
}

void TiledContraction::compute(const Panel& panel, const RowTiles& tiles, const Dim& number, Val strip,
                               Sink sink, const std::optional<Prefetch>& prefetch) const {
  const bool is_direct = finishes_in_registers();
  tiles.dispatch(code_, number, [&](const Dim& first_row, int height) {
    const RegisterTile sums = tile(height);
    add(sums, {panel}, first_row, whole_depth(), prefetch);
    if (!is_direct) return sums.store(strip, width_);
    const Dim first_column = as_symbol(code_, panel.number, panels() - 1) * width_;
    sums.for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
      elements_.pin(node_.result(), sum.get());
      sink(index_of(panel, first_row + row, first_column + column));
    });
  });
  if (!is_direct) finish(panel, tiles[number], strip, sink);
}

}  // namespace ingot::cpu
