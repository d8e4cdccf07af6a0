// Operators on packed values. Pack and Unpack are changes of base along the last axis: from values to groups,
// to bits, to words, and back.
#include <bit>

#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/blocks/decode_blocks.hpp"

namespace ingot::onnx {
namespace {

/// Numbers of `digits` digits in `radix`, the least significant first.
struct Numerals {
  std::int64_t radix;
  std::int64_t digits;

  Term place_values(graph::Builder& builder) const {
    Integers powers{1};
    while (std::ssize(powers) < digits) powers.push_back(powers.back() * radix);
    return ops::constant(builder, Tensor::of_integers(DType::i64, {digits}, powers));
  }

  /// Replaces each number along the last axis by its digits.
  Term to_digits(Term numbers) const {
    const Term shifted = unsqueeze(numbers, -1) / place_values(numbers.builder());
    return merge_from(ops::remainder(shifted, ops::scalar_like(shifted, radix)), numbers.rank() - 1);
  }

  /// Reads `count` numbers from their digits. Missing digits are zeros.
  Term from_digits(Term digit_values, const Dim& count) const {
    const Shape rows = part(digit_values.shape(), 0, digit_values.rank() - 1);
    const Term whole = ops::placed(digit_values, digit_values.rank() - 1, 0, count * digits);
    const Term terms = ops::reshape(whole, joined(rows, {count, digits})) * place_values(whole.builder());
    return ops::reshape(ops::reduce(ops::summing, terms, {digit_values.rank()}), joined(rows, {count}));
  }
};

/// The three changes of base. Items are the digits of a group, the groups are written out as bits, and those
/// bits are the digits of the words.
struct Layout {
  Numerals items;
  Numerals group_bits;
  Numerals word_bits;

  Dim groups(const Dim& count) const { return ceil_divide(count, items.digits); }
  Dim words(const Dim& count) const {
    return ceil_divide(groups(count) * group_bits.digits, word_bits.digits);
  }
};

Numerals read_numerals(Node& node) {
  if (!node.has("bits")) return {count_attribute(node, "radix"), count_attribute(node, "group_size")};
  const std::int64_t bits = count_attribute(node, "bits");
  if (bits > 8) fail("a value cannot have {} bits", bits);
  return {1 << bits, 1};
}

Layout read_layout(Node& node, DType word) {
  if (word != DType::u8 && word != DType::u32) fail("words of {} are not supported", word);
  const Numerals items = read_numerals(node);
  if (items.radix < 2 || items.radix > 256) fail("radix = {} is not from 2 to 256", items.radix);
  std::int64_t values = 1;
  for (std::int64_t digit = 0; digit < items.digits; ++digit) {
    if (__builtin_mul_overflow(values, items.radix, &values)) fail("a group has more than 63 bits");
  }
  const auto width = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(values - 1)));
  return {items, {2, width}, {2, traits(word).bits}};
}

Term along_rows(Node& node, DType result, FunctionRef<Term(Term)> convert) {
  const Term x = node[0];
  const std::int64_t axis = node.axis(x, -1);
  const Term rows = ops::cast(ops::move_axis(x, axis, x.rank() - 1), DType::i64);
  return ops::move_axis(ops::cast(convert(rows), result), x.rank() - 1, axis);
}

Term pack(Node& node) {
  const DType word = dtype_attribute(node, "output_type").value_or(DType::u8);
  const Layout layout = read_layout(node, word);
  return along_rows(node, word, [&](Term items) {
    const Term groups = layout.items.from_digits(items, layout.groups(items.dim(-1)));
    return layout.word_bits.from_digits(layout.group_bits.to_digits(groups), layout.words(items.dim(-1)));
  });
}

Term unpack(Node& node) {
  const Layout layout = read_layout(node, node[0].dtype());
  const Dim count = read_dim(node.symbols(), node[1]);
  return along_rows(node, DType::u8, [&](Term words) {
    node.builder().require_equal(words.dim(-1), layout.words(count), "the words do not hold `count` values");
    const Term groups =
        layout.group_bits.from_digits(layout.word_bits.to_digits(words), layout.groups(count));
    return ops::slice(layout.items.to_digits(groups), words.rank() - 1, 0, count);
  });
}

const ops::BlockFormat& read_block_format(Node& node) {
  if (!node.has("format")) fail("its attribute format is missing");
  constexpr std::string_view prefix = "gguf:";
  std::vector<std::string> names;
  for (const ops::BlockFormat& format : ops::block_formats()) {
    if (format.is_quantized()) names.push_back(fmt::format("{}{}", prefix, format.name));
  }
  return *ops::block_format_named(node.choice("format", {names.begin(), names.end()}).substr(prefix.size()));
}

Term dequantize_packed(Node& node) {
  const ops::BlockFormat& format = read_block_format(node);
  const Shape shape = to_shape(node.integers("shape"));
  if (shape.empty() || shape.back() % format.elements != 0)
    fail("the rows of the shape {} are not whole blocks of {}", shape, format.elements);
  const Term bytes = of_rank(node[0], 1);
  if (bytes.dtype() != DType::u8) fail("it takes bytes, not {}", bytes.type());
  const Shape rows = shape.size() == 1 ? Shape{1} : part(shape, 0, shape.size() - 1);
  const Shape stored = joined(rows, {shape.back() / format.elements, format.bytes});
  node.builder().require_equal(bytes.dim(0), product(stored), "the bytes do not fit the shape");
  const ops::DecodeBlocks decoding(format.name, rows.back().value(), shape.back().value(),
                                   /*is_packed=*/false);
  return ops::cast(ops::reshape(node.builder().add(decoding, {ops::reshape(bytes, stored)}), shape),
                   dtype_attribute(node, "output_dtype").value_or(DType::f32));
}

}  // namespace

Operators packing_operators() {
  return {{"DequantizePacked", 29, dequantize_packed}, {"Pack", 29, pack}, {"Unpack", 29, unpack}};
}

}  // namespace ingot::onnx
