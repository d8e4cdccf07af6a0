// Operators on sequences and optionals.
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::onnx {
namespace {

/// A sequence of a constant length above this is packed, so that a graph's size does not follow a tensor's.
constexpr std::int64_t longest_list = 1024;

Term item_at(Node& node, const Sequence& sequence, const Dim& position) {
  return sequence.at(node.builder(), node.symbols(), position);
}

/// Reads a position up to `last`, which is also the default. A negative one counts back from `length`.
Dim position_of(Node& node, std::size_t input, const Dim& length, const Dim& last) {
  const Term given = node.optional(input);
  const Range range{-dim_range.high, dim_range.high};
  Dim position = given ? from_start(node.dims(as_scalar(given), range).front(), length) : last;
  const std::string outside = "the position is outside the sequence";
  node.builder().require_at_most(0, position, outside);
  node.builder().require_at_most(position, last, outside);
  return position;
}

/// Builds packed sequences in a loop. `items` returns the tensor that each of them has at a position.
Values tabulate(Node& node, const Dim& length, FunctionRef<Terms(const Dim&)> items) {
  graph::Builder& builder = node.builder();
  Values sequences;
  Forms forms;
  // `items` is first built in a region that is discarded, only to find the dtypes and ranks.
  builder.region({}, [&](const Terms&) {
    for (const Term item : items(node.symbols().next())) {
      sequences.emplace_back(Sequence(item.dtype(), {}));
      forms.push_back({.is_sequence = true, .rank = item.rank()});
    }
    return Terms();
  });
  const auto extend = [&](const Dim& position, const Terms& carried) {
    Values values = assemble(forms, carried);
    const Terms next = items(position);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = values[i].sequence().inserted(node.symbols(), values[i].sequence().length(), next[i]);
    }
    return take_apart(builder, values, forms);
  };
  const Terms parts =
      repeat(builder, node.symbols(), length, take_apart(builder, sequences, forms), 0, extend);
  return assemble(forms, parts);
}

/// Like `tabulate`, but unrolls the loop into lists if the length is a small constant.
Values collect(Node& node, const Dim& length, FunctionRef<Terms(const Dim&)> items) {
  const std::int64_t count = length.constant().value_or(0);
  if (count == 0 || count > longest_list) return tabulate(node, length, items);
  const std::vector<Terms> rows = mapped(count_from(0, count), items);
  return mapped(count_from(0, std::ssize(rows[0])), [&](std::int64_t i) -> Value {
    return Sequence(rows[0][i].dtype(), mapped(rows, [&](const Terms& row) { return row[i]; }));
  });
}

Value at(Node& node) {
  const Sequence sequence = node.value(0).sequence();
  if (!node.has_input(1)) fail("it has no position");
  return item_at(node, sequence, position_of(node, 1, sequence.length(), sequence.length() - 1));
}

Value insert(Node& node) {
  const Sequence sequence = node.value(0).sequence();
  return sequence.inserted(node.symbols(), position_of(node, 2, sequence.length(), sequence.length()),
                           node[1]);
}

Value erase(Node& node) {
  const Sequence sequence = node.value(0).sequence();
  return sequence.erased(node.builder(), node.symbols(),
                         position_of(node, 1, sequence.length(), sequence.length() - 1));
}

Values split_at_sizes(Node& node, Term x, std::int64_t axis, Term sizes) {
  const Term offsets = ops::placed(ops::cumulate(ops::summing, sizes, 0), 0, 1, sizes.dim(0) + 1);
  const auto element = [&](Term vector, const Dim& i) {
    return node.dims(pick(vector, 0, i), dim_range).front();
  };
  const auto known = known_dims(sizes);
  Index starts{0};
  for (const Dim& size : known.value_or(Dims())) starts.push_back(starts.back() + size);
  node.builder().require_equal(known ? starts.back() : element(offsets, sizes.dim(0)), x.dim(axis),
                               fmt::format("the parts do not make up axis {} of {}", axis, x.type()));
  return collect(node, sizes.dim(0), [&](const Dim& i) -> Terms {
    if (known && i.is_constant()) return {ops::slice(x, axis, starts[i.value()], (*known)[i.value()])};
    const Dim start = element(offsets, i);
    return {ops::slice(x, axis, start, element(sizes, i))};
  });
}

Values split_sequence(Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.axis(x, 0);
  const Term given = node.optional(1);
  const bool keeps_axis = node.flag("keepdims", true) || given;
  if (given && given.rank() != 0) return split_at_sizes(node, x, axis, flattened(given));
  const Dim& extent = x.dim(axis);
  if (extent == 0) return {Sequence(x.dtype(), {})};
  const Dim size = given ? node.dims(given, {1, dim_range.high}).front() : 1;
  node.builder().require_at_most(1, size, "a part is empty");
  return collect(node, ceil_divide(extent, size), [&](const Dim& i) -> Terms {
    if (keeps_axis) return {ops::slice(x, axis, i * size, size == 1 ? size : min(size, extent - i * size))};
    return {row_at(ops::move_axis(x, axis, 0), i)};
  });
}

/// Makes a run fail unless all the tensors of a packed sequence have the same dims, from `axis` on.
void require_equal_dims(Node& node, Term shapes, std::int64_t axis) {
  const Term dims = ops::slice(shapes, 1, axis, shapes.dim(1) - axis);
  const Term differences = ops::reduce(ops::summing, ops::absolute(dims - ops::slice(dims, 0, 0, 1)), {0, 1});
  ops::guard(node.symbols(), is_equal(as_scalar(differences), 0), "the sequence's tensors differ in shape");
}

Term concatenate(Node& node) {
  const Sequence sequence = node.value(0).sequence();
  node.builder().require_at_most(1, sequence.length(), "the sequence is empty");
  const Term first = item_at(node, sequence, 0);
  const bool stacks = node.flag("new_axis");
  const std::int64_t axis = normalize_axis(node.integer("axis"), first.rank() + (stacks ? 1 : 0));
  if (const Terms* items = sequence.items()) {
    const auto with_new_axis = [&](Term item) { return unsqueeze(item, axis); };
    return ops::concat(stacks ? mapped(*items, with_new_axis) : *items, axis);
  }
  // Along a new axis or the first one, the packed elements are in the right order already.
  const Sequence::Packed whole = sequence.packed(node.builder());
  if (stacks) {
    require_equal_dims(node, whole.shapes, 0);
    return ops::move_axis(ops::reshape(whole.elements, joined({sequence.length()}, first.shape())), 0, axis);
  }
  if (axis == 0) {
    require_equal_dims(node, whole.shapes, 1);
    const Term rows = ops::reduce(ops::summing, ops::slice(whole.shapes, 1, 0, 1), {0});
    return ops::reshape(whole.elements,
                        joined(node.dims(rows, dim_range), part(first.shape(), 1, first.rank())));
  }
  // A loop appends in place only along the first axis.
  const auto extend = [&](const Dim& iteration, const Terms& carried) {
    return Terms{
        ops::concat({carried[0], ops::move_axis(item_at(node, sequence, iteration + 1), axis, 0)}, 0)};
  };
  const Terms parts = repeat(node.builder(), node.symbols(), sequence.length() - 1,
                             {ops::move_axis(first, axis, 0)}, 0, extend);
  return ops::move_axis(parts.front(), 0, axis);
}

Values map(Node& node) {
  const Values inputs = node.values();
  const Dim length = node.value(0).sequence().length();
  for (const Value& input : inputs) {
    if (form_of(input).is_sequence)
      node.builder().require_equal(input.sequence().length(), length, "the sequences differ in length");
  }
  return collect(node, length, [&](const Dim& position) {
    const Values arguments = mapped(inputs, [&](const Value& input) {
      return form_of(input).is_sequence ? item_at(node, input.sequence(), position) : input;
    });
    return tensors_of(node.translator().apply(node.graph("body"), arguments));
  });
}

/// Returns a stand-in for the contents of an absent value.
Value placeholder(graph::Builder& builder, const TypeProto& type) {
  if (!type.data_type) fail("its type is not that of a tensor or a sequence of tensors");
  const DType dtype = to_dtype(*type.data_type);
  if (type.is_sequence) return Sequence(Sequence(dtype, {}).packed(builder), form_of(type).rank);
  const auto extent = [](const DimensionProto& dimension) -> Dim {
    return std::max<std::int64_t>(dimension.value, 0);
  };
  return zeros(builder, dtype, type.shape ? mapped(*type.shape, extent) : Shape());
}

Value optional(Node& node) {
  node.disregard({"type"});
  Value value = node.has_input(0) ? node.value(0) : placeholder(node.builder(), node.type("type"));
  if (value.is_present) fail("its input is optional already");
  value.is_present = ops::scalar_of(node.builder(), node.has_input(0) ? 1 : 0, DType::boolean);
  return value;
}

Term has_element(Node& node) {
  const Term flag = node.has_input(0) ? node.value(0).is_present : Term();
  return flag ? flag : ops::scalar_of(node.builder(), node.has_input(0) ? 1 : 0, DType::boolean);
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", 11, concatenate},
      {"Optional", 15, optional},
      {"OptionalGetElement", 15, [](Node& node) { return unwrap(node.symbols(), node.value(0)); }},
      {"OptionalHasElement", 15, has_element},
      {"SequenceAt", 11, at},
      {"SequenceConstruct", 11, [](Node& node) -> Value { return Sequence(node[0].dtype(), node.inputs()); }},
      {"SequenceEmpty", 11,
       [](Node& node) -> Value { return Sequence(to_dtype(node.integer("dtype", 1)), {}); }},
      {"SequenceErase", 11, erase},
      {"SequenceInsert", 11, insert},
      {"SequenceLength", 11,
       [](Node& node) { return integer_of(node.builder(), node.value(0).sequence().length()); }},
      {"SequenceMap", 17, map},
      {"SplitToSequence", 11, split_sequence},
  };
}

}  // namespace ingot::onnx
