#include "frontend/onnx/sequence.hpp"

namespace ingot::onnx {
namespace {

using Packed = Sequence::Packed;

Packed pack_one(Term item) {
  return {flattened(item), ops::dims(item.builder(), {DType::i64, {1, item.rank()}}, item.shape())};
}

/// Pads the rows of `shapes` with -1 up to `width`.
Term padded_rows(Term shapes, const Dim& width) {
  if (shapes.dim(1) == width) return shapes;
  return ops::pad(shapes, {0, 0}, {0, width - shapes.dim(1)}, ops::scalar_like(shapes, -1));
}

Packed concatenated(const std::vector<Packed>& parts) {
  Dim width = 0;
  for (const Packed& part : parts) width = max(width, part.shapes.dim(1));
  return {ops::concat(mapped(parts, [](const Packed& part) { return part.elements; }), 0),
          ops::concat(mapped(parts, [&](const Packed& part) { return padded_rows(part.shapes, width); }), 0)};
}

/// A boundary between two tensors of a packed sequence: a row of `shapes`, and an index into `elements`.
struct Cut {
  Dim position;
  Dim offset;
};

Cut cut_at(ops::FreshSymbols& symbols, const Packed& whole, const Dim& position) {
  if (position == 0) return {0, 0};
  if (position == whole.shapes.dim(0)) return {position, whole.elements.dim(0)};
  const Term sizes =
      ops::reduce(ops::multiplying, ops::absolute(ops::slice(whole.shapes, 0, 0, position)), {1});
  return {position, ops::read_dims(symbols, ops::reduce(ops::summing, sizes, {0}), dim_range).front()};
}

Packed before(const Packed& whole, const Cut& cut) {
  return {ops::slice(whole.elements, 0, 0, cut.offset), ops::slice(whole.shapes, 0, 0, cut.position)};
}

Packed after(const Packed& whole, const Cut& cut) {
  return {ops::slice(whole.elements, 0, cut.offset, whole.elements.dim(0) - cut.offset),
          ops::slice(whole.shapes, 0, cut.position, whole.shapes.dim(0) - cut.position)};
}

void check_dtype(DType dtype, Term item) {
  if (item.dtype() != dtype) fail("a sequence of {} cannot hold {}", dtype, item.type());
}

}  // namespace

Sequence::Sequence(DType dtype, Terms items) : dtype_(dtype) {
  for (const Term item : items) check_dtype(dtype, item);
  if (!items.empty()) rank_ = items.front().rank();
  contents_ = std::move(items);
}

Sequence::Sequence(Packed packed, std::optional<std::int64_t> rank)
    : dtype_(packed.elements.dtype()), rank_(rank), contents_(packed) {}

Dim Sequence::length() const {
  return items() != nullptr ? std::ssize(*items()) : std::get<Packed>(contents_).shapes.dim(0);
}

Packed Sequence::packed(graph::Builder& builder) const {
  if (items() == nullptr) return std::get<Packed>(contents_);
  if (!items()->empty()) return concatenated(mapped(*items(), pack_one));
  return {ops::constant(builder, Tensor::of_integers(dtype_, {0}, {})),
          ops::constant(builder, Tensor::of_integers(DType::i64, {0, 0}, {}))};
}

Term Sequence::at(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const {
  if (items() != nullptr && position.is_constant()) return items()->at(position.value());
  if (!rank_) fail("the model does not tell the rank of the sequence's tensors");
  const Packed whole = packed(builder);
  const Term shapes = padded_rows(whole.shapes, max(whole.shapes.dim(1), *rank_ + 1));
  const Shape row = ops::read_dims(symbols, ops::slice(shapes, {position, 0}, {1, 1}, {1, *rank_ + 1}),
                                   {-1, dim_range.high});

  const std::string message = fmt::format("a tensor in the sequence does not have rank {}", *rank_);
  builder.require_equal(row.back(), -1, message);
  Shape shape = part(row, 0, *rank_);
  for (Dim& dim : shape) {
    builder.require_at_most(0, dim, message);
    dim = max(dim, 0);
  }
  return ops::reshape(ops::slice(whole.elements, 0, cut_at(symbols, whole, position).offset, product(shape)),
                      shape);
}

Sequence Sequence::inserted(ops::FreshSymbols& symbols, const Dim& position, Term item) const {
  check_dtype(dtype_, item);
  if (items() != nullptr && position.is_constant()) {
    Terms longer = *items();
    longer.insert(longer.begin() + position.value(), item);
    return {dtype_, std::move(longer)};
  }
  const Packed whole = packed(item.builder());
  const Cut cut = cut_at(symbols, whole, position);
  return {concatenated({before(whole, cut), pack_one(item), after(whole, cut)}), item.rank()};
}

Sequence Sequence::erased(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const {
  if (items() != nullptr && position.is_constant()) {
    Terms shorter = *items();
    shorter.erase(shorter.begin() + position.value());
    return {dtype_, std::move(shorter)};
  }
  const Packed whole = packed(builder);
  return {concatenated({before(whole, cut_at(symbols, whole, position)),
                        after(whole, cut_at(symbols, whole, position + 1))}),
          rank_};
}

}  // namespace ingot::onnx
