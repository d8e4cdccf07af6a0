// Lowers fused Graph IR to Instr IR (bufferization). Each value gets a buffer or a view of one, and each
// `fused` node becomes a launch. Copies carry results into outputs, out of branches and into a loop's next
// iteration, as phi nodes are lowered when leaving SSA form. `elide_copies` later removes most of them.
//
//   y = fused(x)    =>   launch kernel0(in %x, out %t)
//   yield y              copy out %y, in %t
#include "ir/instr/lowering.hpp"

#include <ranges>
#include <utility>

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "ir/ops/movement/resizing.hpp"

namespace ingot::instr {

using graph::Node;
using graph::Value;

Lowering::Lowering(const graph::Function& function, KernelMaker make_kernel) : make_kernel_(make_kernel) {
  program_.symbols = function.input_symbols();
  const auto declare_all = [&](Buffer::Kind kind, const Values& values) {
    // An object is passed as a record of one value, which takes two words (see ir.hpp).
    const TensorType record_of_one{DType::i64, {2}};
    Operands declared;
    for (const Value* value : values)
      declared.push_back(program_.declare(
          {kind, value->type().is_tensor() ? value->type() : record_of_one, std::ssize(declared)}));
    return declared;
  };
  const Values arguments = function.body->arguments();
  const Values& results = function.body->results();
  const Operands inputs = declare_all(Buffer::Kind::input, arguments);
  const Operands outputs = declare_all(Buffer::Kind::output, results);
  const auto allocate_outputs = [&](bool early) {
    for (const Operand& output : outputs) {
      if (is_known_early(program_[output.buffer].type) == early) emit_allocate(output);
    }
  };

  lower_block(*function.body, [&] {
    allocate_outputs(true);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      locations_[arguments[i]] = inputs[i];
      if (!arguments[i]->type().is_tensor()) unpack(inputs[i], {arguments[i]});
    }
  });
  allocate_outputs(false);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i]->type().is_tensor() ? copy(outputs[i], locations_.at(results[i]))
                                   : pack(outputs[i], {results[i]});
  std::ranges::move(functions_, std::back_inserter(program_.body));
}

Block Lowering::nested(FunctionRef<void()> fill) {
  Block inner;
  Block* const outer = std::exchange(block_, &inner);
  fill();
  block_ = outer;
  return inner;
}

bool Lowering::is_known_early(const TensorType& type) const {
  std::vector<Dim> symbols = joined(program_.symbols, {workers()});
  for (const Dim& dim : type.shape) collect_symbols(dim, symbols);
  return symbols.size() == program_.symbols.size() + 1;
}

Operand Lowering::declare_temporary(const TensorType& type) {
  if (!type.is_tensor()) return program_.declare({Buffer::Kind::counted, type});
  return program_.declare({is_known_early(type) ? Buffer::Kind::arena : Buffer::Kind::heap, type});
}

Operand Lowering::emit_allocate(const Operand& temporary) {
  emit(Allocate{}, {bound(temporary)});
  return written(temporary);
}

void Lowering::copy(const Operand& destination, const Operand& source) {
  emit(Copy{program_[destination.buffer].type.bytes()},
       {written(destination), {source.buffer, source.offset}});
}

Lowering::Operands Lowering::locations_of(const Values& values) const {
  return mapped(values, [&](const Value* value) { return locations_.at(value); });
}

/// Declares buffers for values at which control flow merges (phi nodes), which several paths assign.
void Lowering::declare_joins(const Values& values) {
  for (const Value* value : values) {
    if (!resized_.contains(value)) locations_[value] = declare_temporary(value->type());
  }
}

/// Emits a parallel assignment of `values` to `targets`, and to the symbols in their shapes that are in
/// `joins`.
void Lowering::assign(const Values& targets, const Values& values, const std::vector<Dim>& joins) {
  const Operands destinations = locations_of(targets);
  Operands sources = locations_of(values);
  const auto is_unchanged = [&](std::size_t i) { return values[i] == targets[i]; };
  Define define;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (is_unchanged(i)) continue;
    const bool is_target = std::ranges::any_of(
        destinations, [&](const Operand& destination) { return destination.buffer == sources[i].buffer; });
    if (resized_.contains(targets[i])) {
      // The elements are in place. If they do not start the buffer, the target's offset is a symbol.
      for (const Dim& start : symbols_of(destinations[i].offset)) {
        define.symbols.push_back(start);
        define.values.push_back(sources[i].offset / size_of(values[i]->dtype()));
      }
    } else if (is_target || (!joins.empty() && !sources[i].offset.is_constant())) {
      const Operand saved = declare_temporary(values[i]->type());
      emit(Share{}, {bound(saved), std::exchange(sources[i], saved)});
    }
    for (std::size_t axis = 0; axis < targets[i]->shape().size(); ++axis) {
      if (!contains(joins, targets[i]->shape()[axis])) continue;
      define.symbols.push_back(targets[i]->shape()[axis]);
      define.values.push_back(values[i]->shape()[axis]);
    }
  }
  if (!define.symbols.empty()) emit(std::move(define));
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!is_unchanged(i) && !resized_.contains(targets[i]))
      emit(Share{}, {bound(destinations[i]), sources[i]});
  }
}

std::vector<Dim> Lowering::strides_of(const Value* value) const {
  const auto view = strides_.find(value);
  return view != strides_.end() ? view->second : dense_strides(value->shape());
}

/// Makes `view` refer to the elements of `whole` from `start` on. It is dense unless `strides_` has an entry
/// for it.
void Lowering::place_view(const Value* view, const Value* whole, const Dim& start) {
  const Operand memory = locations_.at(whole);
  locations_[view] = {memory.buffer, memory.offset + start * size_of(view->dtype())};
}

/// Makes each operand of an `assemble` a view of its result. The walk is backwards, since an `assemble` may
/// be an operand of a later one.
void Lowering::place_parts(const graph::Block& block) {
  for (const Node& node : std::views::reverse(block.nodes())) {
    const auto* assembling = node.as<ops::Assemble>();
    if (assembling == nullptr || resized_.contains(node.result())) continue;
    const Value* whole = node.result();
    if (!locations_.contains(whole)) {
      locations_[whole] = declare_temporary(whole->type());
      unallocated_assemblies_.insert(locations_[whole].buffer);
    }
    // The parts' sizes depend only on the inputs' dims, so a long sum of them is named before a run starts.
    const auto shortened = [&](const Dim& sum) {
      constexpr std::size_t most_terms = 8;
      if (sum.terms().size() <= most_terms) return sum;
      const Dim value = sum / common_factor(sum);
      const Dim name = Dim::symbol(fmt::format("#sum{}", program_.layout.size()), value.range());
      program_.layout.push_back({Define{{name}, {value}}, {}, {}});
      return name * common_factor(sum);
    };
    const std::vector<Dim> strides = mapped(strides_of(whole), shortened);
    Dim start = 0;
    for (const Value* part : node.operands()) {
      place_view(part, whole, start * strides[assembling->axis]);
      strides_[part] = strides;
      start = shortened(start + part->shape()[assembling->axis]);
    }
  }
}

Dim Lowering::fresh_symbol(std::string_view stem) {
  return Dim::symbol(fmt::format("#{}{}", stem, fresh_symbols_++));
}

Operand Lowering::allocate_growing(const TensorType& type) {
  const Operand buffer = declare_temporary(type);
  capacities_[buffer.buffer] = fresh_symbol("capacity");
  emit(Define{{capacities_[buffer.buffer]}, {type.bytes()}});
  emit_allocate(buffer);
  return buffer;
}

void Lowering::grow(BufferId buffer, const Dim& used, const Dim& needed) {
  emit(Grow{used, needed, capacities_.at(buffer)}, {{buffer, 0, Access::inout}});
}

void Lowering::place_resized(const Node& loop, std::size_t position) {
  const bool is_placed = resized_.contains(loop.regions().front()->arguments()[position]);
  const auto resizing = is_placed ? std::nullopt : ops::find_resizing(loop, position);
  if (!resizing) return;
  const Value* initial = loop.operand(position);
  const auto place = [&](const Value* version, const Operand& location) {
    locations_[version] = location;
    resized_.insert(version);
  };
  if (resizing->appends.empty()) {
    for (const Value* join : resizing->joins)
      place(join, {locations_.at(initial).buffer, fresh_symbol("start") * size_of(initial->dtype())});
    return;
  }
  const Dim bytes = fresh_symbol("initial");
  emit(Define{{bytes}, {initial->type().bytes()}});
  const Operand buffer = allocate_growing({DType::u8, {bytes}});
  copy(buffer, locations_.at(initial));
  for (const Value* join : resizing->joins) place(join, buffer);
  for (const Node* append : resizing->appends) place(append->result(), buffer);
}

void Lowering::lower_append(const Node& node) {
  const BufferId buffer = locations_.at(node.result()).buffer;
  Dim end = node.operand(0)->type().bytes();
  grow(buffer, end, node.result()->type().bytes());
  for (const Value* added : std::span(node.operands()).subspan(1)) {
    emit(Copy{added->type().bytes()}, {{buffer, end, Access::out}, locations_.at(added)});
    end += added->type().bytes();
  }
}

void Lowering::lower_view(const Node& node, const ops::Movement& movement) {
  const Value* whole = node.operand(0);
  const Shape& shape = node.result()->shape();
  const auto dense_start =
      strides_.contains(whole) ? std::nullopt : as_dense_run(movement, node.operand_types(), shape);
  if (dense_start) return place_view(node.result(), whole, *dense_start);
  const ops::StridedView view = as_view(movement, node.operand_types(), shape, strides_of(whole)).value();
  place_view(node.result(), whole, view.offset);
  strides_[node.result()] = view.strides;
}

void Lowering::lower_kernel(const Node& node, Operands operands) {
  const Value* result = node.result();
  const auto layout_of = [&](const Value* value) -> ops::StridedView {
    return {strides_of(value),
            locations_.contains(value) ? locations_.at(value).offset / size_of(value->dtype()) : 0};
  };
  Launch launch = make_kernel_(node, mapped(joined(node.operands(), node.results()), layout_of));
  if (locations_.contains(result)) {
    launch.overwritable.clear();
    if (const BufferId whole = locations_.at(result).buffer; unallocated_assemblies_.erase(whole) != 0)
      emit_allocate({whole, 0});
    operands.push_back(written(locations_.at(result)));
  } else {
    locations_[result] = declare_temporary(result->type());
    operands.push_back(emit_allocate(locations_[result]));
  }
  std::erase_if(launch.overwritable,
                [&](std::size_t argument) { return strides_.contains(node.operand(argument)); });
  if (launch.scratch_bytes != 0) {
    Dim most_workers = launch.variants.back().workers;
    for (const KernelVariant& variant : launch.variants) most_workers = max(most_workers, variant.workers);
    operands.push_back(emit_allocate(declare_temporary({DType::u8, {most_workers, launch.scratch_bytes}})));
  }
  emit(std::move(launch), std::move(operands));
}

void Lowering::lower_block(const graph::Block& block, FunctionRef<void()> after_checks, const Node* end) {
  place_parts(block);
  auto requirements = graph::place_requirements(block);
  const auto check_after = [&](const Node* node) {
    for (const graph::Requirement& requirement : requirements[node]) emit(Check{requirement});
  };
  check_after(nullptr);
  after_checks();
  for (const Node& node : block.nodes()) {
    if (&node == end) return;
    lower_node(node);
    if (requirements.contains(&node)) check_after(&node);
  }
}

void Lowering::lower_if_or_match(const Node& node, FunctionRef<void(const graph::Block&)> lower_region) {
  const Operand selector = locations_.at(node.operand(0));
  std::vector<Block> blocks = mapped(node.regions(), [&](const auto& region) {
    return nested([&] {
      if (!region->arguments().empty()) unpack(selector, region->arguments());
      lower_region(*region);
    });
  });
  node.as<ops::If>() != nullptr ? emit(Branch{}, {selector}, std::move(blocks))
                                : emit(Switch{}, {selector}, std::move(blocks));
}

void Lowering::lower_node(const Node& node) {
  Operands operands = locations_of(node.operands());
  if (node.as<ops::Fused>() != nullptr) {
    lower_kernel(node, std::move(operands));
  } else if (const auto* constant = node.as<ops::Constant>()) {
    locations_[node.result()] =
        program_.declare({Buffer::Kind::weight, constant->value.type(), 0, constant->value});
  } else if (const auto* view = node.as<ops::Movement>()) {
    if (resized_.contains(node.result())) {
      lower_append(node);
    } else if (node.as<ops::Assemble>() == nullptr) {
      lower_view(node, *view);
    }
  } else if (const auto* read = node.as<ops::ReadDim>()) {
    emit(Read{read->symbol, describe(node)}, std::move(operands));
  } else if (is_if_or_match(node)) {
    declare_joins(node.results());
    lower_if_or_match(node, [&](const graph::Block& region) {
      lower_block(region);
      assign(node.results(), region.results(), node.op()->defined_symbols());
    });
  } else if (node.as<ops::OnObjects>() != nullptr) {
    lower_on_objects(node);
  } else if (const auto* loop = node.as<ops::Loop>()) {
    lower_loop(node, *loop);
  } else {
    invariant(node.as<graph::Yield>() != nullptr, "an operator is in no kernel");
  }
}

Lowering::Stack Lowering::declare_stack(const Value* value, const Value* row, const ops::Loop& loop,
                                        bool never_breaks) {
  const TensorType whole{row->dtype(), joined({max(loop.count, 0)}, row->shape())};
  const bool grows = !never_breaks || part(value->shape(), 1, value->shape().size()) != row->shape();
  locations_[value] = grows ? allocate_growing(value->type()) : declare_temporary(whole);
  if (!grows) emit_allocate(locations_[value]);
  const Node* producer = row->producer();
  const bool is_computed_in_stack =
      !grows && producer != nullptr && !locations_.contains(row) &&
      (producer->as<ops::Fused>() != nullptr || producer->as<ops::Assemble>() != nullptr);
  if (is_computed_in_stack) place_view(row, value, loop.counter * row->type().elements());
  return {value, row};
}

void Lowering::push(const Stack& stack, const ops::Loop& loop, const std::string& description) {
  for (std::size_t axis = 0; axis < stack.row->shape().size(); ++axis) {
    const Dim& before = stack.value->shape()[axis + 1];
    const Dim& now = stack.row->shape()[axis];
    if (before == now) continue;
    emit(Check{{graph::Requirement::Kind::zero, min(loop.counter, 1) * (now - before),
                fmt::format("{}: {}", description, ops::uneven_rows)}});
    emit(Define{{before}, {now}});
  }
  const BufferId buffer = locations_.at(stack.value).buffer;
  const Dim bytes = stack.row->type().bytes();
  if (capacities_.contains(buffer)) grow(buffer, loop.counter * bytes, (loop.counter + 1) * bytes);
  if (locations_.at(stack.row).buffer == buffer) return;
  emit(Copy{bytes}, {{buffer, loop.counter * bytes, Access::out}, locations_.at(stack.row)});
}

void Lowering::lower_loop(const Node& node, const ops::Loop& loop) {
  const graph::Block& body = *node.regions()[0];
  const Values carried = body.arguments();
  const Values results = node.results();
  for (std::size_t i = 0; i < carried.size(); ++i) place_resized(node, i);
  declare_joins(carried);
  assign(carried, node.operands(), loop.joins);

  // The first carried value is the boolean that says whether the loop continues.
  Operands operands{locations_.at(carried[0])};
  std::vector<Stack> stacks;
  if (!loop.stacks.empty()) emit(Define{loop.stacks, std::vector<Dim>(loop.stacks.size(), 0)});
  for (std::size_t i = carried.size(); i < results.size(); ++i) {
    stacks.push_back(declare_stack(results[i], body.results()[i], loop, ops::never_breaks(body)));
    operands.push_back(written(locations_.at(results[i])));
  }
  emit(Loop{loop.count, loop.counter, !ops::never_breaks(body)}, std::move(operands), {nested([&] {
         lower_block(body);
         for (const Stack& stack : stacks) push(stack, loop, describe(node));
         // The first symbol of `loop.stacks` counts the rows so far.
         if (!stacks.empty()) emit(Define{{loop.stacks.front()}, {loop.counter + 1}});
         assign(carried, body.results(), loop.joins);
       })});
  for (std::size_t i = 0; i < carried.size(); ++i) locations_[results[i]] = locations_.at(carried[i]);
}

Program lower(const graph::Function& function, KernelMaker make_kernel) {
  Program program = Lowering(function, make_kernel).finish();
  choose_counted_buffers(program);
  return program;
}

}  // namespace ingot::instr
