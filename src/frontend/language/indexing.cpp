// Elaborates subscripts and formulas in index (Einstein) notation.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::language {
namespace {

struct Bounds {
  bool is_range;
  std::optional<Value> start;
  std::optional<Value> stop;
  std::optional<Value> step;
};

Term take_range(Elaborator& elaborator, Term x, std::int64_t axis, const Bounds& bounds) {
  const Dim step = bounds.step ? elaborator.dim(*bounds.step) : 1;
  if (!step.is_constant()) elaborator.refuse_unknown("a step must be known while compiling");
  if (step == 0) fail("a step cannot be 0");
  const bool ascends = step.value() > 0;
  const Dim& extent = x.dim(axis);
  const auto position = [&](const std::optional<Value>& bound, const Dim& otherwise) {
    if (!bound) return otherwise;
    const Dim given = elaborator.dim(*bound, dim_range);
    return surely_at_most(given, -1) ? given + extent : given;
  };
  const Dim start = position(bounds.start, ascends ? 0 : extent - 1);
  const Dim stop = position(bounds.stop, ascends ? extent : -1);
  return ops::slice(x, axis, start,
                    ascends ? ceil_divide(stop - start, step) : ceil_divide(start - stop, -step), step);
}

void expect_inside(const Dim& position, const Dim& extent) {
  if (surely_at_most(extent, position) || surely_at_most(position, -extent - 1))
    fail("index {} is out of range for an axis of size {}", position, extent);
}

Term take_element(Elaborator& elaborator, ops::Point& point, const syntax::Name* name, Term x,
                  const std::vector<Bounds>& subscripts) {
  Terms positions;
  for (const Bounds& subscript : subscripts) {
    if (subscript.is_range) fail("an index of a formula cannot be used beside a range, or in one");
    const auto* at = subscript.start->as<Integer>();
    const bool is_from_end =
        at != nullptr && at->value.constant().value_or(0) < 0 && std::ssize(positions) < x.rank();
    positions.push_back(elaborator.tensor(
        is_from_end ? Value{Integer{at->value + x.dim(std::ssize(positions))}} : *subscript.start));
  }
  return point.element(name != nullptr ? name->text : "(...)", x, positions);
}

const std::map<std::string_view, const ops::Combiner*> combiners{{"=", nullptr},
                                                                 {"+=", &ops::summing},
                                                                 {"*=", &ops::multiplying},
                                                                 {"max=", &ops::maximizing},
                                                                 {"min=", &ops::minimizing}};

}  // namespace

Value evaluate_indexing(Elaborator& elaborator, const syntax::Indexing& indexing, const Context& context) {
  const Value subject = elaborator.evaluate(*indexing.subject, context);
  bool is_known = !subject.is_unknown();
  const auto evaluate = [&](const Expression* bound) -> std::optional<Value> {
    if (bound == nullptr) return std::nullopt;
    Value value = elaborator.evaluate(*bound, context);
    is_known &= !value.is_unknown();
    return value;
  };
  const std::vector<Bounds> subscripts = mapped(indexing.subscripts, [&](const syntax::Subscript& at) {
    return Bounds{at.is_range, evaluate(at.start), evaluate(at.stop), evaluate(at.step)};
  });
  if (!is_known) return {};

  // A constant index into a row returns the item without converting it to a tensor, so `shape(x)[0]` is a
  // dim.
  if (const auto* row = subject.as<RowValue>();
      row != nullptr && subscripts.size() == 1 && !subscripts[0].is_range) {
    if (const auto* at = subscripts[0].start->as<Integer>(); at != nullptr && at->value.is_constant()) {
      const Dim count = std::ssize(*row->items);
      expect_inside(at->value, count);
      return (*row->items)[(at->value % count).value()];
    }
  }

  Term x = elaborator.tensor(subject);
  if (indexing.is_element)
    return value_of(
        take_element(elaborator, *context.scope.point, indexing.subject->as<syntax::Name>(), x, subscripts));
  if (std::ssize(subscripts) > x.rank())
    fail("{} cannot take {}", x.type(), counted(subscripts.size(), "subscript"));
  std::int64_t axis = 0;
  for (const Bounds& subscript : subscripts) {
    if (subscript.is_range) {
      x = take_range(elaborator, x, axis++, subscript);
      continue;
    }
    if (const auto* at = subscript.start->as<Integer>(); at != nullptr && at->value.is_constant())
      expect_inside(at->value, x.dim(axis));
    const Term positions = elaborator.tensor(*subscript.start);
    x = ops::gather(x, positions, axis);
    axis += positions.rank();
  }
  return value_of(x);
}

Value evaluate_formula(Elaborator& elaborator, const syntax::Formula& formula, const Context& context) {
  ops::Formula left_side{mapped(formula.left, [](const Binder& index) { return index.name; }),
                         combiners.at(formula.mark)};
  for (const syntax::Formula::Range& range : formula.ranges) {
    const Value first = elaborator.evaluate(*range.first, context);
    const Value end = elaborator.evaluate(*range.end, context);
    if (first.is_unknown() || end.is_unknown()) return {};
    left_side.ranges.push_back({range.index.name, elaborator.dim(first), elaborator.dim(end)});
  }
  const auto right_side = [&](ops::Point& point) {
    ValueScope& scope = elaborator.new_scope(&context.scope);
    scope.point = &point;
    for (const Binder* index : formula.indices)
      scope.values[index] = {Integer{ops::symbolic_values(point.index(index->name))->front()}};
    const Value scalar = elaborator.evaluate(*formula.right, {scope, context.site});
    if (scalar.is_unknown()) throw Abandoned();
    return elaborator.tensor(scalar);
  };
  try {
    return value_of(ops::formula(elaborator.builder(), left_side, right_side));
  } catch (const Abandoned&) {
    return {};
  }
}

}  // namespace ingot::language
