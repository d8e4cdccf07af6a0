// The schedule for products whose weights are in a block format: a GEMM in Goto's style, whose packing of B
// decodes the weights, and which becomes a streaming GEMV when there are few rows.
//
//   parallel for each band of rows (or each expert), and each range of columns
//     stage the rows
//     for each strip of columns, as wide as a tile
//       for each slice of the depth
//         with many rows: decode the slice into scratch memory
//         for each tile of rows
//           add the slice's products; with few rows, decode in registers and prefetch ahead
//           after the last slice: run the epilogue
//
// The kernel holds variants for one row, a few and many, and picks one by the number of rows. Slices
// depend only on the weights' shape, so an output has the same bits whatever the other rows are.
#include "backend/cpu/blocks/block_schedule.hpp"

#include "backend/cpu/blocks/block_tile.hpp"
#include "ir/instr/ir.hpp"
#include "ir/kernel/summation.hpp"

namespace ingot::cpu {
namespace {

using kernel::Val;
using ops::BlockProduct;

class BlockSchedule {
 public:
  BlockSchedule(const loops::Group& group, const Target& target)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        plan_(node_.as<BlockProduct>()->matrix, activations()->dtype() != DType::f32, target),
        row_shape_(part(node_.result()->shape(), 0, node_.result()->shape().size() - 1)),
        rows_(product(row_shape_)),
        capacity_(padded_band_rows()),
        staged_(elements_, plan_, activations(), capacity_) {
    Dim totals = 0;
    for (const BlockVariant& variant : plan_.variants) {
      totals = max(totals, min(capacity_, variant.most_rows) * variant.tile.vectors * plan_.lanes);
    }
    totals_ = elements_.scratch(DType::f32, totals);
    if (carries()) carried_ = elements_.scratch(DType::f32, totals);
  }

  loops::Kernel build() && {
    if (node_.operands().size() > BlockProduct::experts) {
      multiply_by_experts();
    } else {
      multiply_bands();
    }
    loops::Kernel kernel = std::move(elements_).finish();
    // Reading a weight from memory takes as long as several operations.
    constexpr std::int64_t rows_for_reading = 4;
    kernel.work += (rows_ + rows_for_reading) * plan_.columns * plan_.depth / (plan_.on_integers() ? 4 : 1);
    return kernel;
  }

 private:
  /// The rows and columns that a task multiplies at once.
  struct Band {
    Dim count;
    /// Maps a position in the band to a row of the result.
    FunctionRef<Dim(const Dim&)> row_at;
    Index expert;
    Dim column_task;
  };

  const graph::Value* activations() const { return node_.operand(BlockProduct::activations); }
  /// Returns the most rows of a band, once they are padded to whole tiles. A single row needs no padding.
  Dim padded_band_rows() const {
    const int tallest =
        std::ranges::max(mapped(plan_.variants, [](const auto& each) { return each.tile.rows; }));
    return min(rows_, plan_.band_rows) + (clamp(rows_ - 1, 0, 1) * tallest);
  }
  /// The terms that a slice adds to each total.
  std::int64_t slice_terms() const { return plan_.slice_depth() / (plan_.on_integers() ? plan_.span : 1); }
  bool carries() const { return kernel::product_blocks.apply_to(slice_terms() * plan_.slices()); }
  Dim decoded_offset(const Dim& span, int vector, int item) const {
    return ((span * plan_.items() + item) * plan_.tall_tile().vectors + vector) * plan_.lanes;
  }

  /// Returns a symbol for a dim in [low, high], which keeps the formulas that use it short.
  Dim named(const Dim& dim, std::int64_t low, const Dim& high) {
    return dim.is_constant() ? dim : code_.symbol_for(code_.value(dim), low, high);
  }

  static Dim wanted_tasks() { return 4 * instr::workers(); }
  Dim tall_strips() const { return ceil_divide(plan_.columns, plan_.tall_tile().vectors * plan_.lanes); }

  /// Opens the parallel loop. The columns are split until each worker has a few tasks, given that `busy` of
  /// the tasks along the rows have work.
  void parallel(const Dim& row_tasks, const Dim& busy, FunctionRef<void(const Dim&, const Dim&)> body) {
    const Dim column_tasks = clamp(ceil_divide(wanted_tasks(), max(busy, 1)), 1, tall_strips());
    column_tasks_ = named(column_tasks, 1, tall_strips());
    code_.parallel({row_tasks, column_tasks}, [&](const Index& task) { body(task[0], task[1]); });
  }

  void multiply_bands() {
    // Bands are shorter than the cache allows if the columns alone would leave workers idle. A band must
    // still repay the decoding of its weights.
    constexpr std::int64_t least_rows = 48;
    const Dim for_workers = min((wanted_tasks() - 1) / tall_strips() + 1, rows_ / least_rows);
    const Dim bands =
        max(ceil_divide(rows_, plan_.band_rows), for_workers * clamp(instr::workers() - 1, 0, 1));
    parallel(bands, bands, [&](const Dim& band, const Dim& column_task) {
      // The bands share the tiles evenly.
      const Dim tiles = ceil_divide(rows_, plan_.tall_tile().rows);
      const auto start = [&](const Dim& number) {
        return number * tiles / max(bands, 1) * plan_.tall_tile().rows;
      };
      const Dim first = named(start(band), 0, rows_ - 1);
      const Dim count = named(min(start(band + 1), rows_) - first, 1, plan_.band_rows);
      multiply({count, [&](const Dim& i) { return first + i; }, {}, column_task}, rows_);
    });
  }

  /// Each task collects the rows that chose its expert, so an expert's weights are read once for many rows.
  /// With fewer rows than experts there is a task for each row, and the first row to choose an expert does
  /// its work.
  void multiply_by_experts() {
    const Val members = elements_.scratch(DType::i64, capacity_);
    const Dim row_tasks = min(rows_, max(expert_count(), 1));
    const Dim busy = min(row_tasks, node_.operand(BlockProduct::experts)->type().elements());
    parallel(row_tasks, busy, [&](const Dim& task, const Dim& column_task) {
      const kernel::Variable owned = code_.variable(code_.value(task));
      const kernel::Variable next = code_.variable(code_.value(0));
      code_.when(code_.all_nonnegative({expert_count() - rows_}), [&] {
        owned.set(choice_of(task));
        next.set(code_.value(task));
        code_.loop(task, [&](const Dim& row) {
          code_.when(choice_of(row) == owned.get(), [&] { next.set(code_.value(rows_)); });
        });
      });
      const Dim expert = code_.symbol_for(owned.get(), 0, dim_range.high);
      const auto row_at = [&](const Dim& i) {
        return code_.symbol_for(code_.load(members, i), 0, rows_ - 1);
      };
      const auto multiply_next_band = [&] {
        const Val found = collect_rows(expert, next, members);
        code_.when(found > 0, [&] {
          const Dim count = code_.symbol_for(found, 1, min(rows_, plan_.band_rows));
          multiply({count, row_at, {expert}, column_task}, count);
        });
      };
      code_.repeat([&] { return next.get() < code_.value(rows_); }, multiply_next_band);
    });
  }

  Dim expert_count() const { return node_.operand(BlockProduct::panels)->shape().front(); }

  /// Returns the expert of a row, after a bounds check.
  Val choice_of(const Dim& row) {
    const graph::Value* chosen = node_.operand(BlockProduct::experts);
    const Val given = elements_.at(chosen, broadcast_index(unflatten(row, row_shape_), chosen->shape()));
    const loops::IndexUse use{&node_, BlockProduct::experts, node_.as<BlockProduct>()->wraps};
    return code_.value(elements_.position(use, given, expert_count()));
  }

  /// Lists up to a band of the rows from `next` on that chose `expert`, and returns their number.
  Val collect_rows(const Dim& expert, const kernel::Variable& next, Val members) {
    const kernel::Variable found = code_.variable(code_.value(0));
    const auto continues = [&] {
      const Val has_rows = next.get() < code_.value(rows_);
      return has_rows & (found.get() < plan_.band_rows);
    };
    code_.repeat(continues, [&] {
      const Dim row = code_.symbol_for(next.get(), 0, rows_ - 1);
      code_.store(members, code_.symbol_for(found.get(), 0, plan_.band_rows), code_.value(row));
      const Val is_member = choice_of(row) == code_.value(expert);
      found.set(found.get() + convert(is_member, DType::i64));
      next.set(next.get() + 1);
    });
    return found.get();
  }

  /// Emits `body` for each variant that may apply, under the test that picks it.
  void dispatch(std::span<const BlockVariant> variants, const Dim& rows,
                FunctionRef<void(const BlockVariant&)> body) {
    const BlockVariant& variant = variants.front();
    if (variants.size() == 1) return body(variant);
    const Val applies = code_.all_nonnegative(
        {variant.most_rows - rows, plan_.columns - instr::workers() * variant.least_columns_per_worker});
    code_.branch(applies, [&] { body(variant); }, [&] { dispatch(variants.subspan(1), rows, body); });
  }

  /// Picks the variant by `rows`, which is at least the band's count.
  void multiply(const Band& band, const Dim& rows) {
    const kernel::Variable padded = code_.variable(code_.value(0));
    dispatch(plan_.variants, rows, [&](const BlockVariant& variant) {
      padded.set(code_.value(round_up(band.count, variant.tile.rows)));
    });
    // The rows that pad the last tile repeat the last row.
    const Shape& source = activations()->shape();
    code_.loop(code_.symbol_for(padded.get(), 1, dim_range.high), [&](const Dim& i) {
      const Index row = index_of(band, named(min(i, band.count - 1), 0, band.count - 1));
      staged_.stage(i, broadcast_index(row, part(source, 0, source.size() - 1)));
    });
    dispatch(plan_.variants, rows, [&](const BlockVariant& variant) { sweep(band, variant); });
  }

  Index index_of(const Band& band, const Dim& position) {
    return unflatten(named(band.row_at(position), 0, rows_ - 1), row_shape_);
  }

  void sweep(const Band& band, const BlockVariant& variant) {
    const BlockTileShape shape = variant.tile;
    const Dim strips = ceil_divide(plan_.columns, shape.vectors * plan_.lanes);
    const auto start = [&](const Dim& task) { return task * strips / column_tasks_; };
    const Dim first = named(start(band.column_task), 0, strips - 1);
    const Dim tiles = shape.rows == 1 ? 1 : named(ceil_divide(band.count, shape.rows), 1, plan_.band_rows);
    code_.loop(named(start(band.column_task + 1) - first, 0, strips), [&](const Dim& step) {
      const Dim strip = named(first + step, 0, strips - 1);
      code_.loop(plan_.slices(), [&](const Dim& slice) {
        const PanelDecoder decoder(elements_, plan_, node_.operand(BlockProduct::panels), band.expert, strip,
                                   shape.vectors, slice);
        const Val decoded = variant.decodes_first ? decode(decoder) : Val();
        const Val is_last = code_.all_nonnegative({slice + 1 - plan_.slices()});
        code_.loop(tiles, [&](const Dim& number) {
          const Dim top = number * shape.rows;
          const BlockTile tile(code_, plan_, variant, totals_, top * shape.vectors * plan_.lanes, slice);
          const auto add = [&](const Dim& span, SpanItems weights) {
            tile.add(staged_, {slice, top, span}, weights);
          };
          if (variant.decodes_first) {
            decoder.prefetch_share(number, tiles);
            code_.when(is_last, [&] { prefetch_results(band, shape, strip, top); });
            for_each_decoded_span(decoded, slice, add);
          } else {
            // Several rows of activations need the first-level cache themselves.
            decoder.for_each_span(shape.rows == 1 ? CacheLevel::first : CacheLevel::second, add);
          }
          tile.finish();
          if (carries()) carry(shape, slice, top);
          code_.when(is_last, [&] { finish(band, shape, strip, top); });
        });
      });
    });
  }

  /// Decodes a slice into scratch memory, and returns that memory.
  Val decode(const PanelDecoder& decoder) {
    const Val decoded = elements_.scratch(DType::f32, decoded_offset(plan_.slice_depth() / plan_.span, 0, 0));
    decoder.for_each_span(std::nullopt, [&](const Dim& span, SpanItems items) {
      for (int item = 0; item < plan_.items(); ++item) {
        for (int vector = 0; vector < plan_.tall_tile().vectors; ++vector)
          store_vector(code_, plan_, decoded, decoded_offset(span, vector, item),
                       bitcast(items(vector, item), DType::f32));
      }
    });
    return decoded;
  }

  void for_each_decoded_span(Val decoded, const Dim& slice, SpanBody body) {
    code_.loop(plan_.blocks_in(slice) * (plan_.format.elements / plan_.span), [&](const Dim& span) {
      body(span, [&](int vector, int item) {
        return load_vector(code_, plan_, decoded, decoded_offset(span, vector, item));
      });
    });
  }

  /// Prefetches a tile's results, which an epilogue often reads too. They lie in short runs far apart, which
  /// the hardware does not foresee.
  void prefetch_results(const Band& band, BlockTileShape shape, const Dim& strip, const Dim& top) {
    const loops::Group& group = elements_.group();
    const std::int64_t width = shape.vectors * plan_.lanes;
    code_.loop(min(band.count - top, shape.rows), [&](const Dim& row) {
      const Index start = index_of(band, top + row);
      for (std::int64_t column = 0; column < width; column += cache_line_bytes / size_of(DType::f32)) {
        Index index = joined(start, {strip * width + column});
        for (const graph::Node* node : group.rearrangements())
          index = node->as<ops::Rearrangement>()->destination(index, node->operand(0)->shape());
        code_.prefetch(elements_.result_pointer(), offset_of(index, group.result_strides()));
      }
    });
  }

  /// Blocked summation, as in ir/kernel/summation.hpp, for totals that are in memory between slices.
  void carry(BlockTileShape shape, const Dim& slice, const Dim& top) {
    const std::int64_t period = std::max<std::int64_t>(kernel::product_blocks.block / slice_terms(), 1);
    code_.when(code_.value(slice % period) == 0, [&] {
      code_.nest({shape.rows, shape.vectors}, [&](const Index& cell) {
        const Dim offset = ((top + cell[0]) * shape.vectors + cell[1]) * plan_.lanes;
        const Val before = select(code_.value(slice) == 0, 0, load_vector(code_, plan_, carried_, offset));
        const auto [sum, error] = kernel::two_sum(before, load_vector(code_, plan_, totals_, offset));
        store_vector(code_, plan_, carried_, offset, sum);
        store_vector(code_, plan_, totals_, offset, error);
      });
    });
  }

  /// Runs the epilogue on a tile's totals.
  void finish(const Band& band, BlockTileShape shape, const Dim& strip, const Dim& top) {
    const int lanes = plan_.lanes;
    const Dim vectors =
        BlockPlan::piece_length(ceil_divide(plan_.columns, lanes).value(), shape.vectors, strip);
    code_.loop(shape.rows == 1 ? 1 : min(band.count - top, shape.rows), [&](const Dim& row) {
      const Index index = index_of(band, top + row);
      code_.loop(vectors, [&](const Dim& step) {
        const Dim vector = named(strip * shape.vectors + step, 0, (plan_.columns - 1) / lanes);
        const Dim offset = ((top + row) * shape.vectors + step) * lanes;
        Val total = load_vector(code_, plan_, totals_, offset);
        if (carries()) total = total + load_vector(code_, plan_, carried_, offset);
        elements_.pin(node_.result(), total);
        code_.lanes(lanes, BlockPlan::piece_length(plan_.columns, lanes, vector),
                    [&](const Dim& lane) { elements_.store(joined(index, {vector * lanes + lane})); });
      });
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  BlockPlan plan_;
  /// The result's dims before its columns, and their product.
  Shape row_shape_;
  Dim rows_;
  /// The rows for which scratch memory has room.
  Dim capacity_;
  Dim column_tasks_;
  StagedRows staged_;
  /// A strip's totals between slices, and the part of them that blocked summation has carried.
  Val totals_;
  Val carried_;
};

}  // namespace

std::optional<loops::Kernel> schedule_block_product(const loops::Group& group, const Target& target) {
  if (group.anchors().front()->as<BlockProduct>() == nullptr) return std::nullopt;
  return BlockSchedule(group, target).build();
}

}  // namespace ingot::cpu
