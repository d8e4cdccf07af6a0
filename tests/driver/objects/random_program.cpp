#include "random_program.hpp"

#include <random>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::testing {
namespace {

using namespace ops;
using Kind = ObjectType::Kind;

class Generator {
 public:
  Generator(graph::Function& main, std::uint64_t seed) : builder_(*main.body), symbols_(main), random_(seed) {
    const auto family = std::make_shared<const DataFamily>(
        DataFamily{{"List", {{"Nil", {}}, {"Cons", {vector_, data_type("List")}}}},
                   {"Tree", {{"Leaf", {number_}}, {"Node", {data_type("Tree"), data_type("Tree")}}}}});
    list_ = data_type("List", family);
    tree_ = data_type("Tree", family);
    stored_ = {number_,
               number_,
               vector_,
               list_,
               tree_,
               step_,
               reference_type(number_),
               reference_type(vector_),
               reference_type(list_)};
    scope_ = builder_.terms({main.add_input("x", number_), main.add_input("v", {DType::i64, {length_}})});

    for (int count = 0; count < 14; ++count) statement();
    Terms results;
    for (const Term value : Terms(scope_)) results.push_back(digest(value));
    builder_.yield(results);
    for (std::size_t i = 0; i < results.size(); ++i) main.output_names.push_back(fmt::format("y{}", i));
  }

 private:
  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(random_() % end); }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[below(std::ssize(items))];
  }
  Term number(const Dim& value) { return scalar_of(builder_, value, DType::i64); }
  Term mix(Term first, Term second) { return first * number(3) + second; }

  Types some_types(std::int64_t most) {
    return mapped(count_from(0, below(most) + 1), [&](std::int64_t) { return one_of(stored_); });
  }

  /// Returns a value of this type, which is usually one that is already in scope.
  Term value_of(const ValueType& type) {
    Terms fitting;
    std::ranges::copy_if(scope_, std::back_inserter(fitting),
                         [&](Term value) { return conforms(value.type(), type); });
    if (fitting.empty() || below(6) == 0) return make(type);
    return below(2) == 0 ? fitting.back() : one_of(fitting);
  }
  Terms values_of(const Types& types) {
    return mapped(types, [&](const ValueType& type) { return value_of(type); });
  }

  Term make(const ValueType& type) {
    if (type == number_) return number(below(9));
    if (type == vector_) return iota(builder_, below(3) + 1) + value_of(number_);
    if (const ObjectType* cell = object_of(type, Kind::reference))
      return reference(value_of(cell->results[0]), cell->results[0]);
    if (const ObjectType* function = object_of(type, Kind::function))
      return closure(symbols_, builder_, type,
                     [&](const Terms& arguments) { return body(arguments, function->results); });
    const Constructor first = constructors_of(type).front();
    return construct(builder_, type, first.name, values_of(first.fields));
  }

  /// Generates a few statements in a scope of their own.
  Terms body(const Terms& arguments, const Types& results) {
    const Terms outer = std::exchange(scope_, joined(scope_, arguments));
    ++depth_;
    for (std::int64_t count = depth_ > 3 ? 0 : below(6 - depth_); count > 0; --count) statement();
    Terms values = values_of(results);
    --depth_;
    scope_ = outer;
    return values;
  }

  void statement() {
    using Statement = Terms (Generator::*)();
    const auto chosen = one_of<Statement>(
        {&Generator::compute, &Generator::compute, &Generator::build, &Generator::build, &Generator::update,
         &Generator::update, &Generator::look, &Generator::choose, &Generator::inspect, &Generator::apply,
         &Generator::repeat, &Generator::fold, &Generator::count_down, &Generator::rebind});
    const Terms results = (this->*chosen)();
    scope_ = joined(scope_, results);
  }

  Terms compute() {
    const Terms x = values_of({number_, number_, vector_});
    if (below(2) == 0) return {mix(x[0], x[1])};
    return {below(2) == 0 ? digest(x[2]) : concat({x[2] + x[0], reshape(x[1], {1})}, 0)};
  }

  Terms build() {
    const auto type = one_of<ValueType>({list_, tree_});
    const Constructor last = constructors_of(type).back();
    return {construct(builder_, type, last.name, values_of(last.fields))};
  }

  Terms update() {
    const auto content = one_of<ValueType>({number_, number_, vector_, list_});
    const Terms x = values_of({reference_type(content), content});
    write(x[0], content == number_ ? mix(read(symbols_, x[0]), x[1]) : x[1]);
    return {x[0]};
  }

  Terms look() {
    return {read(symbols_, value_of(reference_type(one_of<ValueType>({number_, vector_, list_}))))};
  }

  /// No closure sees this reference, so none can call itself through it.
  Terms rebind() {
    const Terms steps = values_of({step_, step_});
    const Term cell = reference(steps[0], step_);
    branch(symbols_, condition(), [&] { return write(cell, steps[1]), Terms(); }, [] { return Terms(); });
    return {read(symbols_, cell)};
  }

  Term condition() {
    const Term x = value_of(number_);
    return equal(bit_and(x, number(1)), number(0));
  }

  Terms choose() {
    const Types results = some_types(2);
    const auto side = [&] { return body({}, results); };
    return branch(symbols_, condition(), side, side);
  }

  Terms inspect() {
    const Types results = some_types(2);
    return match(symbols_, value_of(one_of<ValueType>({list_, tree_})),
                 [&](std::size_t, const Terms& fields) { return body(fields, results); });
  }

  Terms apply() {
    const Types parameters = some_types(2);
    const ValueType type = below(2) == 0 ? step_ : function_type(parameters, some_types(2));
    const Term function = value_of(type);
    return call(symbols_, function, values_of(type.object->parameters));
  }

  Terms repeat() {
    const Types carried = some_types(2);
    const Term always = cast(number(1), DType::boolean);
    const Dim count = below(2) == 0 ? length_ : below(4);
    // The body is built again whenever a dim turns out to change, and must then be the same.
    const Terms initial = joined({always}, values_of(carried));
    const std::mt19937_64 start = random_;
    const Terms results = loop(symbols_, count, initial, [&](const Dim& iteration, const Terms& arguments) {
      random_ = start;
      return joined({arguments[0]},
                    body(joined({number(iteration)}, part(arguments, 1, arguments.size())), carried));
    });
    return part(results, 1, results.size());
  }

  /// A recursion over a list or a tree, which passes a closure along, and may end in its own call.
  Terms fold() {
    const auto data = one_of<ValueType>({list_, tree_});
    const ValueType total = one_of(stored_);
    const auto define = [&](std::size_t, const Terms& selves, const Terms& arguments) {
      return match(symbols_, arguments[0], [&](std::size_t, const Terms& fields) {
        Terms seen = joined(part(arguments, 1, 3), fields);
        Terms results = body(seen, {total});
        for (const Term field : fields) {
          if (field.type() == data) results = call(symbols_, selves[0], {field, arguments[1], results[0]});
        }
        return below(2) == 0 ? results : body(joined(seen, results), {total});
      });
    };
    const Term function =
        recursive_closures(symbols_, builder_, {function_type({data, step_, total}, {total})}, define)
            .front();
    return call(symbols_, function, values_of({data, step_, total}));
  }

  /// One function or two that call each other until a small number is used up.
  Terms count_down() {
    const ValueType total = one_of(stored_);
    const Types types(below(2) + 1, function_type({number_, total}, {total}));
    const Terms functions = recursive_closures(
        symbols_, builder_, types, [&](std::size_t own, const Terms& selves, const Terms& arguments) {
          const auto go_on = [&] {
            const Term next = body(arguments, {total}).front();
            return call(symbols_, selves[(own + 1) % selves.size()], {arguments[0] - number(1), next});
          };
          return branch(symbols_, less(arguments[0], number(1)), [&] { return Terms{arguments[1]}; }, go_on);
        });
    const Terms x = values_of({number_, total});
    return call(symbols_, functions.back(), {bit_and(x[0], number(3)), x[1]});
  }

  Term digest(Term value) {
    const ValueType& type = value.type();
    if (type == number_) return value;
    if (type.is_tensor())
      return reshape(reduce(summing, value * (iota(builder_, value.dim(0)) + number(1)), {0}), {});
    if (type == step_) return call(symbols_, value, {number(5)}).front();
    if (object_of(type, Kind::reference) != nullptr) return digest(read(symbols_, value));
    const auto define = [&](std::size_t, const Terms& selves, const Terms& arguments) {
      return match(symbols_, arguments[0], [&](std::size_t constructor, const Terms& fields) {
        Term total = number(static_cast<std::int64_t>(constructor));
        for (const Term field : fields)
          total =
              mix(total, field.type() == type ? call(symbols_, selves[0], {field}).front() : digest(field));
        return Terms{total};
      });
    };
    return call(symbols_,
                recursive_closures(symbols_, builder_, {function_type({type}, {number_})}, define).front(),
                {value})
        .front();
  }

  graph::Builder builder_;
  FreshSymbols symbols_;
  std::mt19937_64 random_;
  Dim length_ = Dim::symbol("n");
  ValueType number_{DType::i64, {}};
  ValueType vector_{DType::i64, {unknown_dim()}};
  ValueType step_ = function_type({number_}, {number_});
  ValueType list_;
  ValueType tree_;
  Types stored_;
  Terms scope_;
  int depth_ = 0;
};

}  // namespace

graph::Program random_program(std::uint64_t seed) {
  graph::Program program;
  const Generator generator(program.functions.emplace_back(), seed);
  return program;
}

}  // namespace ingot::testing
