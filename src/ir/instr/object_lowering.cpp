// Closure conversion, and the lowering of data types and references to records.
//
// A closure becomes a top-level function and an environment record, which the function unpacks on entry. The
// function refers to its captures by the enclosing function's buffers and symbols, so a captured view is
// still a view. Weights, inputs and input dims are global, and are not captured.
#include "ir/instr/lowering.hpp"

namespace ingot::instr {
namespace {

std::vector<Dim> dims_of(const std::vector<graph::Value*>& values) {
  std::vector<Dim> dims;
  for (const graph::Value* value : values) dims = joined(std::move(dims), value->shape());
  return dims;
}

}  // namespace

Operand Lowering::exchange() {
  if (!exchange_) exchange_ = program_.declare({Buffer::Kind::exchange, {DType::i64, {}}});
  return *exchange_;
}

void Lowering::pack(const Operand& record, const Values& values) {
  emit(Pack{dims_of(values)}, joined({written(record)}, locations_of(values)));
}

Lowering::Operands Lowering::declare_counted(const Values& values) {
  return mapped(values, [&](const Value* value) {
    return bound(locations_[value] = program_.declare({Buffer::Kind::counted, value->type()}));
  });
}

void Lowering::unpack(const Operand& record, const Values& values) {
  const bool empties = program_[record.buffer].kind == Buffer::Kind::exchange;
  emit(Unpack{dims_of(values), empties}, joined({record}, declare_counted(values)));
}

Operand Lowering::create(const ValueType& type, std::size_t constructor, const Operands& values,
                         std::vector<Dim> dims) {
  Operand object = declare_temporary(type);
  emit(Create{constructor, values.size(), dims.size()}, {bound(object)});
  if (!values.empty() || !dims.empty()) emit(Pack{std::move(dims)}, joined({written(object)}, values));
  return object;
}

Lowering::Environment Lowering::environment_of(const Node& closure) const {
  auto [values, symbols] = ops::captures_of(closure);
  std::set<BufferId> buffers;
  for (const Value* value : values) {
    const Operand& location = locations_.at(value);
    for (const Dim& dim : joined(strides_of(value), {location.offset})) collect_symbols(dim, symbols);
    const Buffer::Kind kind = program_[location.buffer].kind;
    if (kind != Buffer::Kind::weight && kind != Buffer::Kind::input) buffers.insert(location.buffer);
  }
  std::erase_if(symbols, [&](const Dim& symbol) { return contains(program_.symbols, symbol); });
  return {mapped(buffers, [](BufferId buffer) { return Operand{buffer, 0}; }), std::move(symbols)};
}

/// Binds each of `values` to a closure over `environment`. Their function numbers start at `first`.
void Lowering::bind_functions(const Values& values, std::size_t first, const Operand& environment) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i]->uses().empty()) continue;
    known_functions_[values[i]] = first + i;
    emit(Share{first + i}, joined(declare_counted({values[i]}), {environment}));
  }
}

void Lowering::lower_closure(const Node& node, const ops::Closure& closure) {
  const Environment captured = environment_of(node);
  const std::size_t first = functions_.size();
  functions_.resize(first + node.regions().size());
  for (std::size_t i = 0; i < node.regions().size(); ++i) {
    const graph::Block& region = *node.regions()[i];
    const Values arguments = region.arguments();
    const Values parameters = part(arguments, closure.selves(), arguments.size());
    Block body = nested([&] {
      const Operand self_closure = declare_temporary(closure.types[i]);
      emit(Unpack{dims_of(parameters), true},
           joined({exchange(), bound(self_closure)}, declare_counted(parameters)));
      if (!captured.buffers.empty() || !captured.symbols.empty())
        emit(Unpack{captured.symbols, false}, joined({self_closure}, mapped(captured.buffers, bound)));
      bind_functions(part(arguments, 0, closure.selves()), first, self_closure);
      lower_and_return(region);
    });
    functions_[first + i].action = Function{first + i};
    functions_[first + i].blocks.push_back(std::move(body));
  }
  if (!closure.types.empty())
    bind_functions(node.results(), first, create(closure.types[0], 0, captured.buffers, captured.symbols));
}

void Lowering::lower_call(const Node& node, bool is_tail) {
  const auto known = known_functions_.find(node.operand(0));
  pack(exchange(), node.operands());
  emit(Call{known != known_functions_.end() ? std::optional(known->second) : std::nullopt, is_tail});
  if (!is_tail) unpack(exchange(), node.results());
}

/// Lowers a function's body and its return. If the body ends in an `if` or a `match`, each branch returns by
/// itself, so that a call at the end of a branch is a tail call.
void Lowering::lower_and_return(const graph::Block& block) {
  // `last` is the node before the block's `yield`.
  const Node* last = block.nodes().size() > 1 ? &*std::prev(block.nodes().end(), 2) : nullptr;
  if (last == nullptr || !ops::ends_block(*last) ||
      (last->as<ops::Call>() == nullptr && !is_if_or_match(*last))) {
    lower_block(block);
    return pack(exchange(), block.results());
  }
  lower_block(block, [] {}, last);
  if (!is_if_or_match(*last)) return lower_call(*last, true);
  lower_if_or_match(*last, [&](const graph::Block& region) { lower_and_return(region); });
}

void Lowering::lower_on_objects(const Node& node) {
  const auto create_result = [&](std::size_t constructor) {
    locations_[node.result()] =
        create(node.result()->type(), constructor, locations_of(node.operands()), dims_of(node.operands()));
  };
  if (const auto* closure = node.as<ops::Closure>()) return lower_closure(node, *closure);
  if (node.as<ops::Call>() != nullptr) return lower_call(node, false);
  if (const auto* construct = node.as<ops::Construct>()) return create_result(construct->number());
  if (node.as<ops::Reference>() != nullptr) return create_result(0);

  const Operand cell = locations_.at(node.operand(0));
  if (node.as<ops::Read>() != nullptr) return unpack(cell, node.results());
  invariant(node.as<ops::Write>() != nullptr, "an operator on objects has no lowering");
  // The old content moves into a buffer that nothing reads, so the `release` pass frees it.
  emit(Unpack{{}, true}, {cell, bound(program_.declare({Buffer::Kind::counted, node.operand(1)->type()}))});
  pack(cell, {node.operand(1)});
}

}  // namespace ingot::instr
