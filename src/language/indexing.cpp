#include "language/indexing.hpp"

#include "ops/gather.hpp"
#include "ops/movement.hpp"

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
  if (!step.is_constant() || step == 0) fail("a step is a constant other than 0");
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
    fail("there is no position {} among {}", position, extent);
}

}  // namespace

Value evaluate_indexing(Elaborator& elaborator, const syntax::Indexing& indexing, const Context& context) {
  const Value subject = elaborator.evaluate(*indexing.subject, context);
  bool is_known = !subject.is_unknown();
  const auto evaluate = [&](const Expression* bound) -> std::optional<Value> {
    if (bound == nullptr) return std::nullopt;
    const Value value = elaborator.evaluate(*bound, context);
    is_known &= !value.is_unknown();
    return value;
  };
  const std::vector<Bounds> subscripts = mapped(indexing.subscripts, [&](const syntax::Subscript& at) {
    return Bounds{at.is_range, evaluate(at.start), evaluate(at.stop), evaluate(at.step)};
  });
  if (!is_known) return {};

  // An item of a row stays what it is, so `shape(x)[0]` is a dim.
  if (const auto* row = subject.as<Row>();
      row != nullptr && subscripts.size() == 1 && !subscripts[0].is_range) {
    if (const auto* at = subscripts[0].start->as<Integer>(); at != nullptr && at->value.is_constant()) {
      const Dim count = std::ssize(*row->items);
      expect_inside(at->value, count);
      return (*row->items)[(at->value % count).value()];
    }
  }

  Term x = elaborator.tensor(subject);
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

}  // namespace ingot::language
