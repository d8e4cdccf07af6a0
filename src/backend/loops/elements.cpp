#include "backend/loops/elements.hpp"

#include <numeric>
#include <unordered_set>

#include "backend/loops/summation.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/operation_count.hpp"
#include "ir/ops/random.hpp"

namespace ingot::loops {
namespace {

/// Returns the symbols that a kernel takes as parameters, in order of first mention.
std::vector<Dim> symbol_parameters(const graph::Block& body) {
  std::vector<Dim> symbols;
  for (const Value* argument : body.arguments()) {
    for (const Dim& dim : argument->shape()) collect_symbols(dim, symbols);
  }
  for (const Node& node : body.nodes()) {
    collect_symbols(node, symbols);
    if (const auto* key = node.as<ops::RandomKey>()) collect_symbols(key->symbol(), symbols);
  }
  return symbols;
}

/// Estimates the arithmetic operations of a group.
Dim work_of(const graph::Block& body) {
  using ops::costly_steps;
  Dim work = 0;
  for (const Node& node : body.nodes()) {
    if (const auto* irregular = node.as<ops::Irregular>()) {
      work += irregular->work(node.operand_types(), node.result()->type());
      continue;
    }
    const auto* reduction = node.as<ops::Reduction>();
    const auto* elementwise = node.as<ops::Elementwise>();
    Dim steps = elementwise != nullptr && elementwise->is_costly() ? costly_steps : 1;
    if (reduction != nullptr) steps = product(reduction->domain(node.operand_types()));
    if (node.as<ops::Composite>() != nullptr) {
      steps = costly_steps;
      for (const Value* operand : node.operands()) work += operand->type().elements();
    }
    for (const Value* result : node.results()) work += result->type().elements() * steps;
  }
  return work;
}

}  // namespace

Group::Group(const graph::Block& body, std::vector<ops::StridedView> layouts, kernel::Processor processor)
    : body_(body), layouts_(std::move(layouts)), processor_(processor) {
  const auto buffers = joined(body.arguments(), body.results());
  while (layouts_.size() < buffers.size())
    layouts_.push_back({dense_strides(buffers[layouts_.size()]->shape()), 0});
  std::unordered_set<const Node*> reduced;
  for (const Node& node : body.nodes()) {
    const bool follows_anchor = std::ranges::any_of(
        node.operands(), [&](const Value* operand) { return reduced.contains(operand->producer()); });
    const bool reduces = node.as<ops::Reduction>() != nullptr || node.as<ops::Composite>() != nullptr;
    if (follows_anchor || reduces) reduced.insert(&node);
    if (reduces) anchors_.push_back(&node);
    if (follows_anchor && node.as<ops::Rearrangement>() != nullptr) rearrangements_.push_back(&node);
  }
}

Elements::Elements(const Group& group, const std::vector<Dim>& more_symbols)
    : group_(group),
      code_(group.processor()),
      symbols_(joined(symbol_parameters(group.body()), more_symbols)) {
  const auto next_pointer = [&](DType dtype) {
    const std::int64_t start = common_factor(group.start(arguments_.size())) * size_of(dtype);
    return code_.parameter(kernel::pointer_to(dtype), std::gcd(start, kernel::widest_access));
  };
  const TensorType& result = group.result()->type();
  for (const Dim& stride : group.result_strides()) collect_symbols(stride, symbols_);
  for (const Value* argument : group.body().arguments()) {
    const bool same_size = size_of(argument->dtype()) == size_of(result.dtype) &&
                           argument->type().elements() == result.elements();
    const Argument entry{next_pointer(argument->dtype()), arguments_.size(), same_size};
    arguments_.emplace(argument, entry);
    for (const Dim& stride : group.strides(entry.number)) collect_symbols(stride, symbols_);
  }
  result_ = next_pointer(result.dtype);
  scratch_ = code_.parameter(kernel::pointer_to(DType::u8), kernel::widest_access);
  for (const Dim& symbol : symbols_) code_.bind(symbol, code_.parameter({DType::i64}));
  scratch_stride_ = code_.parameter({DType::i64});
  worker_ = code_.parameter({DType::i64});
}

Val Elements::at(const Value* value, const Index& index) {
  if (const auto pinned = pinned_.find(value); pinned != pinned_.end()) return pinned->second;
  if (const auto kept = custom_loads_.find(value); kept != custom_loads_.end()) {
    if (const auto element = kept->second(index)) return *element;
  }
  const auto known = computed_[value].find(index);
  if (known != computed_[value].end() && code_.is_visible(known->second)) return known->second;
  const Val element = compute(value, index);
  return computed_[value][index] = element;
}

Val Elements::compute(const Value* value, const Index& index) {
  const Node* node = value->producer();
  if (node == nullptr) return load(value, index);
  if (const auto* generator = node->as<ops::Generator>()) return generator->element(code_, index);
  if (const auto* movement = node->as<ops::Movement>()) return move(*node, *movement, index);
  if (const auto* lookup = node->as<ops::Lookup>()) {
    return lookup->element(code_, index, node->operand_types(), [&](std::size_t operand, const Index& where) {
      return at(node->operand(operand), where);
    });
  }
  const auto* elementwise = node->as<ops::Elementwise>();
  if (elementwise == nullptr)
    broken(fmt::format("no schedule computes {} before it is read", describe(*node)));
  return elementwise->scalar(mapped(node->operands(), [&](const Value* operand) {
    return at(operand, broadcast_index(index, operand->shape()));
  }));
}

Val Elements::pointer(const Value* argument) {
  Argument& memory = arguments_.at(argument);
  memory.is_overwritable = false;  // the caller may read any element
  return memory.pointer;
}

Dim Elements::offset(const Value* argument, const Index& index) const {
  return offset_of(index, group_.strides(arguments_.at(argument).number));
}

Val Elements::load(const Value* argument, const Index& index) {
  Argument& memory = arguments_.at(argument);
  const Dim where = offset(argument, index);
  if (where != owned_offset_) memory.is_overwritable = false;
  return code_.load(memory.pointer, where);
}

Dim Elements::position(const IndexUse& use, Val given, const Dim& extent, bool skips_empty) {
  const Val signed_position = convert(given, DType::i64);
  const Val limit = code_.value(extent);
  const Val wrapped =
      use.wraps ? select(signed_position < 0, signed_position + limit, signed_position) : signed_position;
  const Val is_inside = bitcast(wrapped, DType::u64) < bitcast(limit, DType::u64);
  std::int32_t& status = index_statuses_[use.node][extent];
  if (status == 0) index_checks_.emplace(status = code_.add_failure("an index is out of range"), use);
  // A thread of a thread block must not exit early, so it continues with the first element.
  const bool continues = code_.has_thread_blocks() && (skips_empty || surely_at_most(1, extent));
  code_.check_index(is_inside, given, limit, status,
                    continues ? kernel::Opcode::report : kernel::Opcode::leave);
  return code_.symbol_for(continues ? select(is_inside, wrapped, 0) : wrapped, 0, extent - 1);
}

/// Computes an element of a movement operator: each lane reads the first source whose conditions hold.
Val Elements::move(const Node& node, const ops::Movement& movement, const Index& index) {
  const ops::Types types = node.operand_types();
  // A GPU thread continues at position 0 after a failed check, and an empty axis has no element there.
  std::vector<Dim> last_positions;
  const auto read_position = [&](std::size_t operand, const Index& where, const Dim& extent, bool wraps) {
    if (code_.has_thread_blocks()) last_positions.push_back(extent - 1);
    return position({&node, operand, wraps}, at(node.operand(operand), where), extent, /*skips_empty=*/true);
  };
  std::optional<kernel::Variable> element;
  std::optional<Val> missing;  // the lanes that no source has filled so far
  for (const ops::SourceElement& source : movement.sources(index, {types, read_position})) {
    const auto read = [&] { return at(node.operand(source.operand), source.index); };
    const Val exists = code_.all_nonnegative(joined(source.conditions, last_positions));
    const auto known = code_.constant_of(exists);
    if (known == 0) continue;
    if (known && !element) return read();

    if (!element) element = code_.variable(code_.across_lanes(code_.integer(node.result()->dtype(), 0)));
    const Val chosen = missing ? *missing & exists : exists;
    code_.when(chosen,
               [&] { element->set(chosen.lanes() == 1 ? read() : select(chosen, read(), element->get())); });
    if (known) break;
    missing = missing ? *missing & ~exists : ~exists;
  }
  return element ? element->get() : code_.across_lanes(code_.integer(node.result()->dtype(), 0));
}

kernel::Variable Elements::accumulator(const Node& reduction, int width) {
  const DType dtype = arithmetic_dtype(reduction.result()->dtype());
  return code_.variable(reduction.as<ops::Reduction>()->combiner().identity(code_, dtype), {dtype, width});
}

void Elements::accumulate(const Node& reduction, const ops::Summand& summand, const kernel::Variable& total) {
  const Val first = at(reduction.operand(0), summand.factors[0]);
  if (summand.factors.size() == 2) {
    const Val second = at(reduction.operand(1), summand.factors[1]);
    const Val sum = total.get();
    return total.set(multiply_add(convert(first, sum.dtype()), convert(second, sum.dtype()), sum));
  }
  const Val before = total.get();
  total.set(code_.in_active_lanes(reduction.as<ops::Reduction>()->combiner().combine(before, first), before));
}

Val Elements::reduce(const Node& reduction, const Index& index, int width) {
  const auto& op = *reduction.as<ops::Reduction>();
  const ops::Types types = reduction.operand_types();
  const kernel::Variable total = accumulator(reduction, width);
  const kernel::Summation summation = summation_for(reduction, code_, {total}, product(op.domain(types)));
  const auto add = [&](const Index& point) {
    const ops::Summand summand = op.summand(index, point, types);
    code_.when(code_.all_nonnegative(summand.conditions), [&] { accumulate(reduction, summand, total); });
  };
  // A few terms are unrolled, so that neighbouring elements of the result can share what they read.
  constexpr std::int64_t most_unrolled_terms = 4;
  const std::optional<std::int64_t> terms = product(op.domain(types)).constant();
  if (terms && *terms <= most_unrolled_terms) {
    for (const std::int64_t term : count_from(0, *terms)) add(unflatten(term, op.domain(types)));
  } else {
    summation.nest(op.domain(types), add);
  }
  return summation.result();
}

void Elements::owning(const Index& index, FunctionRef<void()> body) {
  Index rearranged = index;
  const Value* stored = group_.root();
  for (const Node* node : group_.rearrangements()) {
    rearranged = node->as<ops::Rearrangement>()->destination(rearranged, node->operand(0)->shape());
    stored = node->result();
  }
  owned_offset_ = flatten(rearranged, stored->shape());
  body();
  owned_offset_.reset();
}

Elements::Output Elements::resolve(const Index& index) {
  Output output;
  owning(index, [&] {
    Index rearranged = index;
    for (const Node* node : group_.rearrangements()) {
      pin(node->result(), at(node->operand(0), rearranged));
      rearranged = node->as<ops::Rearrangement>()->destination(rearranged, node->operand(0)->shape());
    }
    output = {offset_of(rearranged, group_.result_strides()), at(group_.result(), rearranged)};
    if (output.offset == owned_offset_) return;
    for (auto& [value, argument] : arguments_) argument.is_overwritable = false;
  });
  return output;
}

void Elements::store_together(const std::vector<Output>& outputs) {
  code_.store_together(result_, mapped(outputs, [](const Output& output) { return output.offset; }),
                       mapped(outputs, [](const Output& output) { return output.value; }));
}

void Elements::keep(const Value* value, Load load) {
  pinned_.erase(value);
  custom_loads_[value] = std::move(load);
}

Val Elements::scratch(DType dtype, const Dim& elements) {
  constexpr std::int64_t cache_line = 64;
  const Dim start =
      std::exchange(scratch_bytes_, scratch_bytes_ + round_up(elements * size_of(dtype), cache_line));
  // The offset is counted in cache lines, so that the builder can prove its alignment.
  const Dim own =
      code_.symbol_for(worker_ * (scratch_stride_ / cache_line), 0, Range().high / cache_line) * cache_line;
  return code_.as_pointer(code_.address(scratch_, own + start), dtype);
}

Kernel Elements::finish() && {
  std::vector<std::size_t> overwritable;
  for (const Value* value : group_.body().arguments()) {
    if (const Argument& argument = arguments_.at(value); argument.is_overwritable) {
      overwritable.push_back(argument.number);
    }
  }
  Dim tasks = code_.tasks();
  const int scattered = code_.trace().scattered_accesses;
  return {std::move(code_).finish(), std::move(symbols_),     std::move(tasks),         scratch_bytes_,
          work_of(group_.body()),    std::move(overwritable), std::move(index_checks_), scattered};
}

}  // namespace ingot::loops
