#include "frontend/onnx/sequence.hpp"

#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::onnx {
namespace {

using Packed = Sequence::Packed;

Term shape_row(Term item) { return ops::dims(item.builder(), {DType::i64, {1, item.rank()}}, item.shape()); }

/// Pads the rows of `shapes` with -1 up to at least `width`.
Term padded_rows(Term shapes, const Dim& width) {
  if (surely_at_most(width, shapes.dim(1))) return shapes;
  return ops::pad(shapes, {0, 0}, {0, max(width, shapes.dim(1)) - shapes.dim(1)},
                  ops::scalar_like(shapes, -1));
}

Term stacked_rows(const Terms& parts) {
  Dim width = 0;
  for (const Term part : parts) width = max(width, part.dim(1));
  return ops::concat(mapped(parts, [&](Term part) { return padded_rows(part, width); }), 0);
}

Term offsets_of(Term shapes) {
  const Term sizes = flattened(ops::reduce(ops::multiplying, ops::absolute(shapes), {1}));
  return ops::placed(ops::cumulate(ops::summing, sizes, 0), 0, 1, sizes.dim(0) + 1);
}

/// Returns the block that computes all the items, or null if there is no such block.
graph::Block* common_block(const Terms& items) {
  const auto block_of = [](Term item) {
    return item.value()->producer() != nullptr ? &item.value()->producer()->block() : nullptr;
  };
  graph::Block* first = block_of(items.front());
  return std::ranges::all_of(items, [&](Term item) { return block_of(item) == first; }) ? first : nullptr;
}

/// Packs a list where its items are computed, so that a loop that reads it does not pack it in every
/// iteration.
Packed pack_list(graph::Builder& builder, const Terms& list) {
  graph::Block* home = common_block(list);
  graph::Builder at_home(home != nullptr ? *home : builder.block());
  at_home.origins = builder.origins;
  const Terms items = mapped(list, [&](Term item) { return at_home.term(item.value()); });
  const Term elements = ops::concat(mapped(items, flattened), 0);
  const Term shapes = stacked_rows(mapped(items, shape_row));
  const Term offsets = offsets_of(shapes);
  return {builder.term(elements.value()), builder.term(shapes.value()), builder.term(offsets.value())};
}

/// Return the rows of `x` before `position`, and those from it on.
Term rows_before(Term x, const Dim& position) { return ops::slice(x, 0, 0, position); }
Term rows_from(Term x, const Dim& position) { return ops::slice(x, 0, position, x.dim(0) - position); }

/// Returns the index into `elements` at which the tensor at `position` starts.
Dim start_of(ops::FreshSymbols& symbols, const Packed& whole, const Dim& position) {
  if (position == 0) return 0;
  if (position == whole.shapes.dim(0)) return whole.elements.dim(0);
  return ops::read_dims(symbols, pick(whole.offsets, 0, position) - pick(whole.offsets, 0, 0), dim_range)
      .front();
}

/// Returns how many offsets there are up to that of the tensor at `position`. This is `position + 1`, but
/// counted from the end, since a loop does not know how the lengths of its tensors are related.
Dim offsets_through(const Packed& whole, const Dim& position) {
  return whole.offsets.dim(0) - (whole.shapes.dim(0) - position);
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
    : dtype_(packed.elements.dtype()), rank_(rank) {
  if (!packed.offsets) packed.offsets = offsets_of(packed.shapes);
  contents_ = packed;
}

Dim Sequence::length() const {
  return items() != nullptr ? std::ssize(*items()) : std::get<Packed>(contents_).shapes.dim(0);
}

Packed Sequence::packed(graph::Builder& builder, std::int64_t width) const {
  if (items() != nullptr && items()->empty()) {
    return {zeros(builder, dtype_, {0}), zeros(builder, DType::i64, {0, width}),
            zeros(builder, DType::i64, {1})};
  }
  Packed whole = items() != nullptr ? pack_list(builder, *items()) : std::get<Packed>(contents_);
  whole.shapes = padded_rows(whole.shapes, width);
  return whole;
}

Term Sequence::at(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const {
  if (items() != nullptr && position.is_constant()) return items()->at(position.value());
  if (!rank_) fail("the model does not tell the rank of the sequence's tensors");
  const Packed whole = packed(builder);
  const Term dims = padded_rows(ops::slice(whole.shapes, 0, position, 1), *rank_ + 1);
  const Shape row = ops::read_dims(symbols, ops::slice(dims, 1, 0, *rank_ + 1), {-1, dim_range.high});

  const std::string message = fmt::format("a tensor in the sequence does not have rank {}", *rank_);
  builder.require_equal(row.back(), -1, message);
  Shape shape = part(row, 0, *rank_);
  for (Dim& dim : shape) {
    builder.require_at_most(0, dim, message);
    dim = max(dim, 0);
  }
  return ops::reshape(ops::slice(whole.elements, 0, start_of(symbols, whole, position), product(shape)),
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
  const Dim start = start_of(symbols, whole, position);
  const Dim kept = offsets_through(whole, position);
  const Term moved = rows_from(whole.offsets, kept - 1) + integer_of(item.builder(), item.type().elements());
  return {
      Packed{ops::concat(
                 {rows_before(whole.elements, start), flattened(item), rows_from(whole.elements, start)}, 0),
             stacked_rows(
                 {rows_before(whole.shapes, position), shape_row(item), rows_from(whole.shapes, position)}),
             ops::concat({rows_before(whole.offsets, kept), moved}, 0)},
      item.rank()};
}

Sequence Sequence::erased(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const {
  if (items() != nullptr && position.is_constant()) {
    Terms shorter = *items();
    shorter.erase(shorter.begin() + position.value());
    return {dtype_, std::move(shorter)};
  }
  const Packed whole = packed(builder);
  const Dim start = start_of(symbols, whole, position);
  const Dim end = start_of(symbols, whole, position + 1);
  const Dim kept = offsets_through(whole, position);
  const Term offsets =
      position == 0 ? rows_from(whole.offsets, 1)
                    : ops::concat({rows_before(whole.offsets, kept),
                                   rows_from(whole.offsets, kept + 1) - integer_of(builder, end - start)},
                                  0);
  return {Packed{ops::concat({rows_before(whole.elements, start), rows_from(whole.elements, end)}, 0),
                 ops::concat({rows_before(whole.shapes, position), rows_from(whole.shapes, position + 1)}, 0),
                 offsets},
          rank_};
}

}  // namespace ingot::onnx
