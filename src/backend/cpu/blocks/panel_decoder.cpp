#include "backend/cpu/blocks/panel_decoder.hpp"

#include <bit>
#include <map>

namespace ingot::cpu {
namespace {

using kernel::Val;

constexpr std::uint32_t sign_bits = 0x80808080;
/// How many bytes a tile prefetches ahead, over all its panels.
constexpr std::int64_t prefetch_distance = 8 << 10;

/// The scales or the offsets of one block, for each vector of columns. Where multipliers are packed, all are
/// decoded first, while their positions are constants, and are kept in scratch memory.
class BlockFactors {
 public:
  BlockFactors(loops::Elements& elements, const BlockPlan& plan, const ops::BlockFactor& factor,
               const std::vector<ops::BlockReader>& readers)
      : code_(elements.code()), plan_(plan), groups_(plan.format.elements / plan.format.group) {
    if (groups_ > 1) table_ = elements.scratch(DType::f32, std::ssize(readers) * groups_ * plan.lanes);
    for (const ops::BlockReader& reader : readers) {
      for (std::int64_t group = 0; group < groups_; ++group) values_.push_back(reader.factor(factor, group));
    }
    for (std::int64_t i = 0; groups_ > 1 && i < std::ssize(values_); ++i)
      store_vector(code_, plan, table_, i * plan.lanes, values_[i]);
  }

  Val at(int vector, const Dim& group) const {
    if (groups_ == 1) return values_[vector];
    return load_vector(code_, plan_, table_, (group + (vector * groups_)) * plan_.lanes);
  }

 private:
  kernel::Builder& code_;
  const BlockPlan& plan_;
  std::int64_t groups_;
  std::vector<Val> values_;
  Val table_;
};

/// Extracts one byte of each word. A middle byte would take a shift and a mask, and takes one shuffle.
Val byte_of_each(Val words, int byte) {
  if (byte == 0) return words & 0xff;
  if (byte == ops::values_per_word - 1 || words.lanes() == 1) return (words >> (8 * byte)) & 0xff;
  const Val bytes = bitcast(words, DType::u8);
  std::vector<int> picks(bytes.lanes(), bytes.lanes());
  for (int i = 0; i < bytes.lanes(); i += ops::values_per_word) picks[i] = i + byte;
  return bitcast(kernel::permute({bytes, Val(0).as(words.builder(), bytes.type())}, picks), DType::u32);
}

/// Returns how many elements of a block to unroll: enough that most fields have constant shifts.
std::int64_t unrolled_elements(const BlockPlan& plan) {
  const ops::BlockFormat& format = plan.format;
  if (plan.on_integers()) return format.group < format.elements ? 64 : plan.span;
  // On Arm, a shift by a register costs no more, and a longer loop would spill.
  if (plan.multiplies_by_lane) return plan.span;
  return std::min<std::int64_t>(format.values.bits() > 2 ? 8 : 16, format.group);
}

}  // namespace

PanelDecoder::PanelDecoder(loops::Elements& elements, const BlockPlan& plan, const graph::Value* panels,
                           Index expert, Dim strip, int vectors, Dim slice)
    : elements_(elements),
      code_(elements.code()),
      plan_(plan),
      panels_(panels),
      expert_(std::move(expert)),
      strip_(std::move(strip)),
      vectors_(vectors),
      slice_(std::move(slice)) {}

ops::BlockReader PanelDecoder::reader(int vector, const Dim& block) const {
  const int lanes = plan_.lanes;
  const Dim column = (strip_ * vectors_ + vector) * lanes;
  Dim panel = column / ops::panel_rows;
  // A tile that reaches past the last panel reads that panel again.
  if (const Dim columns = round_up(plan_.columns, ops::panel_rows); columns % (vectors_ * lanes) != 0)
    panel = min(panel, columns / ops::panel_rows - 1);
  const Index place = joined(expert_, {panel, slice_ * plan_.slice_blocks + block});
  // Several fields share each unit, which is loaded once.
  const auto load = [=, this, loaded = std::map<Dim, Val, DimOrder>()](
                        const Dim& start, std::int64_t size, const Dim& /*within*/, int /*count*/) mutable {
    if (loaded.contains(start) && code_.is_visible(loaded[start])) return loaded[start];
    const Dim first = start * ops::panel_rows + column % ops::panel_rows * size;
    Val bytes;
    code_.lanes(static_cast<int>(lanes * size), [&](const Dim& byte) {
      bytes = code_.across_lanes(elements_.at(panels_, joined(place, {first + byte})));
    });
    return loaded[start] = convert(bitcast(bytes, integer_dtype(static_cast<int>(size), false)), DType::u32);
  };
  return {code_, plan_.format, load};
}

/// The blocks that follow a strip's last are the next strip's first.
void PanelDecoder::prefetch(const Dim& block, const Dim& byte, CacheLevel level) const {
  if (panels_->producer() != nullptr) return;
  const Dim wraps = code_.symbol_for(convert(code_.value(block) >= plan_.blocks, DType::i64), 0, 1);
  for (std::int64_t i = 0; i < panels_in_strip(); ++i) {
    const Dim panel = strip_ * vectors_ * plan_.lanes / ops::panel_rows + wraps * panels_in_strip() + i;
    const Dim offset =
        elements_.offset(panels_, joined(expert_, {panel, block - wraps * plan_.blocks, byte}));
    code_.prefetch(elements_.pointer(panels_), offset, level);
  }
}

void PanelDecoder::prefetch_share(const Dim& share, const Dim& shares) const {
  const Dim lines = ceil_divide(plan_.slice_blocks * plan_.format.bytes * ops::panel_rows, cache_line_bytes);
  const Dim count = code_.symbol_for(code_.value(ceil_divide(lines, shares)), 1, lines);
  const Dim next = min((slice_ + 1) * plan_.slice_blocks, plan_.blocks);
  code_.loop(count, [&](const Dim& line) {
    prefetch(next, (share * count + line) * cache_line_bytes, CacheLevel::second);
  });
}

void PanelDecoder::for_each_span(std::optional<CacheLevel> prefetching, SpanBody body) const {
  const ops::BlockFormat& format = plan_.format;
  const std::int64_t block_bytes = format.bytes * ops::panel_rows;
  const std::int64_t spans = format.elements / plan_.span;
  const std::int64_t unrolled_spans = format.is_quantized() ? unrolled_elements(plan_) / plan_.span : 1;
  // Prefetches are spread over the block, since a burst of them would wait for the cache's few miss buffers.
  const Dim step_bytes = ceil_divide(block_bytes, spans / unrolled_spans);
  const Dim ahead = min(ceil_divide(prefetch_distance, block_bytes * panels_in_strip()), plan_.blocks);
  code_.loop(plan_.blocks_in(slice_), [&](const Dim& block) {
    decode_block(block, [&](const Dim& span, SpanItems items) {
      if (prefetching && span % unrolled_spans == 0) {
        for (std::int64_t byte = 0; byte < step_bytes.value(); byte += cache_line_bytes) {
          prefetch(slice_ * plan_.slice_blocks + block + ahead, span / unrolled_spans * step_bytes + byte,
                   *prefetching);
        }
      }
      body(block * spans + span, items);
    });
  });
}

void PanelDecoder::decode_block(const Dim& block, SpanBody body) const {
  const ops::BlockFormat& format = plan_.format;
  const auto new_readers = [&] {
    return mapped(count_from(0, vectors_),
                  [&](std::int64_t vector) { return reader(static_cast<int>(vector), block); });
  };
  const std::vector<ops::BlockReader> heads = new_readers();
  const BlockFactors scales(elements_, plan_, format.scale, heads);
  if (!format.is_quantized()) return body(0, [&](int vector, int /*item*/) { return scales.at(vector, 0); });
  std::optional<BlockFactors> offsets;
  if (format.offset) offsets.emplace(elements_, plan_, *format.offset, heads);

  const std::int64_t unrolled = unrolled_elements(plan_);
  code_.loop(format.elements / unrolled, [&](const Dim& step) {
    for (std::int64_t i = 0; i < unrolled; i += plan_.span) {
      const Dim element = step * unrolled + i;
      // Each span loads its words anew, since a tile has no registers in which to keep them.
      const std::vector<ops::BlockReader> readers = new_readers();
      std::vector<std::pair<Val, Val>> factors;
      for (int vector = 0; vector < vectors_; ++vector) {
        const Val scale = scales.at(vector, element / format.group);
        factors.emplace_back(scale, offsets ? offsets->at(vector, element / format.group) : Val());
      }
      body(element / plan_.span, [&](int vector, int item) {
        const auto word = [&](int number) {
          return unsigned_word(readers[vector], element / ops::values_per_word + number);
        };
        const auto [scale, offset] = factors[vector];
        return plan_.on_integers() ? integer_item(word, scale, offset, item)
                                   : float_weight(word(0), scale, offset, item);
      });
    }
  });
}

Val PanelDecoder::unsigned_word(const ops::BlockReader& block, const Dim& number) const {
  const ops::SmallIntegers& values = plan_.format.values;
  const Val word = block.word(number);
  if (values.is_signed) return word ^ sign_bits;
  if (values.levels.empty()) return word;
  std::vector<int> table = mapped(values.levels, [&](int level) { return level + plan_.zero; });
  table.resize(16);
  return bitcast(look_up(bitcast(word, DType::u8), table), DType::u32);
}

Val PanelDecoder::integer_item(FunctionRef<Val(int)> word, Val scale, Val offset, int item) const {
  if (item == plan_.scale_item()) return scale;
  if (item == plan_.offset_item()) return offset;
  if (item == plan_.seed_item()) return scale * -float_seed;
  if (plan_.planes() == 1) return plan_.flips_sign() ? word(item) ^ sign_bits : word(item);
  const Val pairs = bitcast(word(item / 2), DType::u16);
  return bitcast(item % 2 == 0 ? pairs & 0xff : pairs >> 8, DType::u32);
}

/// This is magic-number conversion: a value in the fraction of a power of two adds itself to that power. Each
/// half of the word is shifted at most once, to where both its values lie in the fraction.
Val PanelDecoder::magic_weight(Val word, Val scale, int byte) const {
  const int lowest = plan_.magic_place();
  const Val half = byte < 2 ? word << lowest : word >> (16 - lowest);
  const int place = lowest + (byte % 2 * 8);
  const auto power = static_cast<float>(1 << (traits(DType::f32).fraction_bits - place));
  const std::uint32_t mask = (std::bit_ceil<std::uint32_t>(plan_.greatest + 1) - 1) << place;
  const Val value = bitcast((half & mask) | std::bit_cast<std::uint32_t>(power), DType::f32);
  return multiply_add(value, scale, scale * -(power + static_cast<double>(plan_.zero)));
}

/// Every method rounds the exact weight once.
Val PanelDecoder::float_weight(Val word, Val scale, Val offset, int byte) const {
  if (plan_.scales_magic()) return magic_weight(word, scale, byte);
  const Val value = convert(bitcast(byte_of_each(word, byte), DType::i32), DType::f32);
  if (plan_.format.offset) return multiply_add(value, scale, offset);
  if (plan_.has_fused_multiply_add) return multiply_add(value, scale, scale * -plan_.zero);
  return (value - plan_.zero) * scale;
}

}  // namespace ingot::cpu
