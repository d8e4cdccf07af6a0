// The elaborator checks a program by building its Graph IR, so an operator's own type rule solves its shapes.
// A known function is elaborated in place at each call, on that call's arguments.
//
// Types cannot always flow forwards: `Nil` needs that of items which come later, and a recursive call that of
// the result which it is part of. So each such site has a type variable, and the program is elaborated in
// rounds. A round builds with what is known, puts placeholders for the rest, and unifies each value's type
// with that of the place to which it flows. The first round that learns nothing has built the program.
#pragma once

#include <unordered_set>

#include "frontend/language/value.hpp"
#include "ir/graph/parser.hpp"
#include "ir/ops/control.hpp"

namespace ingot::language {

/// What outlasts a round.
struct Session {
  Budget& budget;
  const Module& prelude;
  const Module& program;
  const graph::WeightLoader& load_weight;
  Solver solver{budget};
  Site root;
  std::unordered_set<const Function*> entered;
  /// The instances of large functions, by their signatures.
  std::map<std::pair<const Function*, std::string>, Site> instances;
};

struct Context {
  Scope& scope;
  /// That of the function's body.
  Site& site;
};

/// One round.
class Elaborator {
 public:
  explicit Elaborator(Session& session) : session_(session) {}

  // entry.cpp
  /// Nothing if another round is needed.
  std::optional<graph::Function> run(const Function& entry);
  /// A round for functions that nothing calls, on placeholders of their parameters' types. False if another
  /// is needed.
  bool check(const std::vector<const Function*>& functions);
  /// Refuses a value that is known too late. With `check`, which cannot tell, it gives up on that function.
  [[noreturn]] void refuse_unknown(const std::string& message) const;

  graph::Builder& builder() const { return *builder_; }
  ops::FreshSymbols& symbols() { return symbols_; }
  Solver& solver() const { return session_.solver; }
  const Session& session() const { return session_; }

  // expressions.cpp
  /// With a `tail`, the result is `Delivered`.
  Value evaluate(const Expression& expression, const Context& context, const Destination* tail = nullptr);
  Value tuple(Values items, Labels labels = {});
  Value row(Values items);
  Scope& new_scope(const Scope* outer) { return scopes_.emplace_back(Scope{outer, outer->point}); }
  const Values& items_of(const Value& tuple, std::size_t count);

  // calls.cpp
  Value apply(const Value& function, const Invocation& call);
  Value callable(Callable function);
  Value construct(const Variant& variant, const Values& fields, Site& site);

  // tensors.cpp
  /// Literals take `dtype` if they can.
  Term tensor(const Value& value, std::optional<DType> dtype = std::nullopt);
  /// Literals take the dtype of the others.
  Terms tensors(const Values& values);
  /// A number as this dtype, which it does not take for good.
  Term number(const Value& value, DType dtype);
  Dim dim(const Value& value, Range range = {});
  /// Of a row, or of a vector of integers.
  Shape dims(const Value& value, Range range = {});
  /// For messages.
  std::string describe(const Value& value);

  // flow.cpp
  Type type_of(const Value& value);
  /// The site's variable.
  Type type_at(Site& site);
  /// Tuples are flattened, and a variable takes no room.
  Layout layout(Type type);
  /// As one value, in an object.
  ValueType stored(Type type);
  /// Lets a value flow into a place of this type, and gives it in the type's layout.
  Terms pass(const Value& value, Type type, Site& site);
  /// The reverse. It gives tensors back the dims that objects forget, unless nothing may be added.
  Value receive(const Terms& terms, Type type, bool restores_dims = true);
  /// The same two, for a value that is `stored`.
  Term store(const Value& value, Type type, Site& site);
  Value load(Term term, Type type);
  /// The terms if they have this layout. Otherwise a type has changed since, and they are placeholders.
  Terms fit(Terms terms, const Layout& layout);
  Term handle(const Object& object);

 private:
  using Body = FunctionRef<Value(const Values& arguments, const Destination& tail)>;
  /// Whether `?` is exactly that, as in a declaration, or accepts any dim.
  enum class Unknowns : bool { lenient, fixed };

  struct Matching;

  // entry.cpp
  void start_round();
  void check(const Function& function);
  void name_dims(const Annotation& annotation, Scope& scope);
  Value add_input(const std::string& name, Type type);
  void add_outputs(const std::string& name, const Value& value, Site& site, Terms& outputs);

  // expressions.cpp
  Value look_up(const syntax::Name& name, const Place& place, const Scope& scope);
  Value field(const Value& subject, const std::string& label);
  Value evaluate_row(const syntax::Row& items, const Context& context);
  Value evaluate_block(const syntax::Block& block, const Context& context, const Destination* tail);
  void evaluate_let(const Let& let, const Context& context);
  void bind(const Pattern& pattern, const Value& value, Scope& scope);

  // branches.cpp
  Value evaluate_if(const Expression& whole, const Context& context, const Destination* tail);
  Value evaluate_match(const Expression& whole, const Context& context, const Destination* tail);
  Value join(Site& site, const Destination* tail, FunctionRef<Terms(const Destination&)> branches);
  Terms branch(Term condition, FunctionRef<Terms(bool)> side);
  Value evaluate_arm(const syntax::Arm& arm, const Values& named, const Context& context,
                     const Destination& tail);
  Terms follow(const Matching& matching, const Decision& decision, const Values& slots);

  // calls.cpp
  Value function_value(const Function& function, const Scope& scope);
  Value enter(const Function& function, const Scope& outer, const Invocation& call);
  Value call_object(const Object& function, const Invocation& call);
  Value call_member(const Function& member, const Object& closure, const Scope& outer,
                    const Invocation& call);
  Value call_recursive(const Function& function, const Scope& outer, const Invocation& call);
  Value call_plain(const Function& function, const Scope& outer, const Invocation& call);
  std::optional<Value> call_shared(const Function& function, const Invocation& call);
  Type function_type(std::size_t arity);
  Terms function_body(Type type, const ValueType& signature, const Terms& arguments, Site& site, Body body);
  Term closure(Type type, Site& site, Body body);

  // flow.cpp
  Type tensor_type(const ValueType& type);
  ValueType stored(Type type, DataFamily* family);
  Layout layout(Type type, DataFamily* family);
  Terms lower(const Value& value, Type type, Site& site);
  Terms placeholders(const Layout& layout);
  Terms deliver(const Value& value, const Destination& destination, Site& site);

  // annotations.cpp
  Type instantiate(const Annotation& annotation, const Scope& scope, Unknowns unknowns = Unknowns::lenient);
  std::optional<DType> dtype_in(const Annotation& tensor, const Scope& scope);
  std::optional<std::vector<Extent>> extents_in(const Annotation& tensor, const Scope& scope);
  Type data_type(const TypeDeclaration& declaration);
  std::vector<Type> fields_of(const Variant& variant, Type data);
  void learn(const Annotation& annotation, const Value& value, Scope& scope);
  void learn(const Annotation& annotation, Type type, Scope& scope);
  void learn(const Annotation& annotation, const std::optional<ValueType>& tensor, Scope& scope);
  Value conform(const Value& value, const Annotation& annotation, const Scope& scope);
  Value conform_tensor(const Value& value, const Annotation& annotation, const Scope& scope);
  Value conform_function(const Callable& function, const Annotation& annotation, const Scope& scope);
  /// Holds a value to an annotation. Generic names that `scope` lacks get their values there.
  Value ascribe(const Value& value, const Annotation& annotation, Scope& scope);
  Values ascribe(Values values, const std::vector<const Annotation*>& annotations, Scope& scope);
  Values ascribe_arguments(const Function& function, const Values& arguments, Scope& scope);

  Session& session_;
  graph::Function function_;
  graph::Builder top_{*function_.body};
  graph::Builder* builder_ = &top_;
  ops::FreshSymbols symbols_{function_};
  Scope globals_;
  /// The symbols of the inputs.
  std::vector<Dim> named_dims_;

  // Values point into these.
  std::deque<Scope> scopes_;
  std::deque<Values> lists_;
  std::deque<Callable> callables_;

  std::unordered_map<std::string, ValueType> data_types_;
  /// Those that took so long to elaborate that further calls share instances.
  std::unordered_set<const Function*> large_;
  std::unordered_map<const Site*, graph::Value*> shared_;
  bool is_checking_ = false;
  /// Whether `fit` has replaced anything.
  bool is_stale_ = false;
  /// An error that stands unless a later round knows more.
  std::optional<std::string> doubt_;
};

}  // namespace ingot::language
