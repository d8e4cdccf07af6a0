// The table of built-in functions, and the ones for weights, lists, references and loops.
#include <limits>

#include "frontend/language/host.hpp"
#include "frontend/lowerings/control.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::language {
namespace {

Value weight(Arguments& arguments) {
  const std::string name = arguments.text("name");
  const Session& session = arguments.elaborator.session();
  if (!session.program().weights_file) fail("the text names no weights file");
  if (!session.host.load_weight) fail("text with stored weights must be read from its file");
  const Tensor tensor = session.host.load_weight(*session.program().weights_file, name);
  return value_of(arguments.elaborator.builder().add(
      ops::Constant(tensor, is_float(tensor.dtype()) ? name : "", ops::role::parameter)));
}

Value list(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  // The prelude's first type is `List`, whose constructors are `Nil` (0) and `Cons` (1).
  const std::vector<Variant>& variants = elaborator.session().prelude().types.front().variants;
  const Values items = arguments.take_rest();
  Value rest = elaborator.construct(variants[0], {}, arguments.site);
  for (std::size_t i = items.size(); i-- > 0;)
    rest = elaborator.construct(variants[1], {items[i], rest}, arguments.site.child(nullptr, i));
  return rest;
}

Value reference(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  Type content = elaborator.type_at(arguments.site);
  const Term initial = elaborator.store(arguments.take("initial"), content, arguments.site);
  return {Object{ops::reference(initial, elaborator.stored(content)).value(),
                 elaborator.solver().make({.kind = TypeNode::Kind::reference, .parts = {content}})}};
}

Object take_reference(Arguments& arguments) {
  const Value value = arguments.take("reference");
  const auto* object = value.as<Object>();
  if (object == nullptr || object->type->kind != TypeNode::Kind::reference)
    fail("expected a reference, but found {}", arguments.elaborator.describe(value));
  return *object;
}

Value read(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  const Object cell = take_reference(arguments);
  return elaborator.load(ops::read(elaborator.symbols(), elaborator.handle(cell)), cell.type->parts.front());
}

Value write(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  const Object cell = take_reference(arguments);
  const Term value = elaborator.store(arguments.take("value"), cell.type->parts.front(), arguments.site);
  ops::write(elaborator.handle(cell), value);
  return elaborator.tuple({});
}

/// Implements `loop`, or with `stacks` set `scan`, whose body also returns rows to stack.
Value repeat(Arguments& arguments, bool stacks) {
  Elaborator& elaborator = arguments.elaborator;
  const Dim count = elaborator.dim(arguments.take("count"), {dim_range.low - dim_range.high, dim_range.high});
  const Value initial = arguments.take("initial");
  const Value body = arguments.take("body");
  CallSite& site = arguments.site.child(&elaborator.session());
  // The numbers 0 to 4 only give each use below a child site of its own.
  Type state = elaborator.type_at(site.child(nullptr, 0));
  Type row = elaborator.type_at(site.child(nullptr, 1));

  const Terms first = elaborator.pass(initial, state, site.child(nullptr, 2));
  const Layout carried = elaborator.layout(state);
  const Layout stacked = elaborator.layout(row);
  const auto iterate = [&](const Dim& iteration, const Terms& given) {
    const Value before = elaborator.receive(given, state);
    const Value after = elaborator.apply(body, {{before, {Integer{iteration}}}, site});
    const Values results = stacks ? elaborator.items_of(after, 2) : Values{after, elaborator.tuple({})};
    const Terms next = elaborator.fit(elaborator.pass(results[0], state, site.child(nullptr, 3)), carried);
    const Terms rows = elaborator.fit(elaborator.pass(results[1], row, site.child(nullptr, 4)), stacked);
    return joined(next, rows);
  };
  const Terms results =
      lowerings::repeat(elaborator.builder(), elaborator.symbols(), count, first, stacked.size(), iterate);
  Value last = elaborator.receive(part(results, 0, carried.size()), state);
  if (!stacks) return last;

  // The stacked results have the layout of the rows. If that layout has changed, the next round builds them.
  if (elaborator.layout(row).size() != stacked.size()) return elaborator.tuple({last, {}});
  auto next = results.begin() + std::ssize(carried);
  const std::function<Value(Type)> rebuild = [&](Type type) {
    type = solved(type);
    if (type->kind == TypeNode::Kind::variable) return Value();
    return type->kind == TypeNode::Kind::tuple ? elaborator.tuple(mapped(type->parts, rebuild), type->labels)
                                               : value_of(*next++);
  };
  return elaborator.tuple({last, rebuild(row)});
}

const Builtins& functions() {
  static const Builtins all = [] {
    Builtins table{{"weight", {weight}},
                   {"list", {list}},
                   {"grad", {grad}},
                   {"ref", {reference}},
                   {"read", {read}},
                   {"write", {write, 2}},
                   {"loop", {[](Arguments& arguments) { return repeat(arguments, false); }, 3}},
                   {"scan", {[](Arguments& arguments) { return repeat(arguments, true); }, 3}}};
    table.merge(conveniences());
    table.merge(staging());
    table.merge(operators());
    return table;
  }();
  return all;
}

std::optional<Value> constant_named(const std::string& name) {
  if (const auto dtype = dtype_named(name)) return Value{*dtype};
  if (name == "inf") return Value{Real{lowerings::infinity}};
  if (name == "nan") return Value{Real{std::numeric_limits<double>::quiet_NaN()}};
  return std::nullopt;
}

}  // namespace

bool is_builtin(const Host& host, const std::string& name) {
  return host.functions.contains(name) || functions().contains(name) || constant_named(name);
}

Value builtin(Elaborator& elaborator, const std::string& name) {
  if (const auto constant = constant_named(name)) return *constant;
  const Builtins& hosted = elaborator.session().host.functions;
  const bool is_hosted = hosted.contains(name);
  const Builtin& function = (is_hosted ? hosted : functions()).at(name);
  const auto apply = [&elaborator, &function, name, is_hosted](const Invocation& call) {
    if (is_hosted) elaborator.note_staging();
    if (std::ranges::any_of(call.arguments, &Value::is_unknown)) return Value();
    Arguments arguments(elaborator, name, call);
    Value result = function.apply(arguments);
    arguments.finish();
    return result;
  };
  return elaborator.callable({name, function.arity, apply, true});
}

}  // namespace ingot::language
