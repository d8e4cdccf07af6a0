// The elaborator type-checks a program by building its Graph IR, so each operator's own type rule infers its
// shapes. A function that is known at compile time is elaborated inline at each call, on that call's
// arguments.
//
// Types cannot always be inferred forwards. The type of `Nil` depends on items that are added later, and the
// type of a recursive call depends on the result that contains it. So each such site has a type variable, and
// the program is elaborated in *rounds* until a fixed point. A round builds with the types known so far, uses
// placeholders for the rest, and unifies each value's type with the type of its destination. The first round
// that changes no type has built the program.
#pragma once

#include <unordered_set>

#include "frontend/language/value.hpp"
#include "ir/graph/parser.hpp"
#include "ir/ops/control.hpp"

namespace ingot::language {

struct Host;

/// The state that persists across rounds.
struct Session {
  const Module& prelude() const { return *modules.front(); }
  const Module& program() const { return *modules.back(); }

  Budget& budget;
  /// The prelude, the imported files and the program, in the order in which their `let`s run.
  const std::vector<Module*>& modules;
  const Host& host;
  Solver solver{budget};
  CallSite root;
  /// The functions whose bodies have been elaborated. The others are checked separately.
  std::unordered_set<const Function*> entered;
  /// The specializations of large functions, by signature.
  std::map<std::pair<const Function*, std::string>, CallSite> instances;
};

struct Context {
  ValueScope& scope;
  /// The site of the enclosing function's body.
  CallSite& site;
};

/// Performs one round of elaboration. The comments below name the file that defines each group of members.
class Elaborator {
 public:
  explicit Elaborator(Session& session) : session_(session) {}

  // entry.cpp
  /// Elaborates the program from its entry point. Returns nothing if another round is needed.
  std::optional<graph::Function> run(const Function& entry);
  /// Type-checks functions that nothing calls, with placeholders as arguments. Returns false if another round
  /// is needed.
  bool check(const std::vector<const Function*>& functions);
  /// Throws because a value must be known at compile time and is not. During `check`, where the arguments are
  /// only placeholders, it skips the current function instead.
  [[noreturn]] void refuse_unknown(const std::string& message) const;
  /// Returns the function's input of this name, which is added on first use.
  Term input(const std::string& name, const TensorType& type);

  graph::Builder& builder() const { return *builder_; }
  ops::FreshSymbols& symbols() { return symbols_; }
  Solver& solver() const { return session_.solver; }
  const Session& session() const { return session_; }

  // expressions.cpp
  /// Elaborates an expression. If `tail` is given, the expression ends a region and the result is
  /// `Delivered`.
  Value evaluate(const Expression& expression, const Context& context, const Destination* tail = nullptr);
  Value tuple(Values items, Labels labels = {});
  Value row(Values items);
  ValueScope& new_scope(const ValueScope* outer) {
    return scopes_.emplace_back(ValueScope{outer, outer->point});
  }
  const Values& items_of(const Value& tuple, std::size_t count);

  // calls.cpp
  Value apply(const Value& function, const Invocation& call);
  Value callable(Callable function);
  Value construct(const Variant& variant, const Values& fields, CallSite& site);

  // tensors.cpp
  /// Converts a value to a tensor. Literals take `dtype` if they can.
  Term tensor(const Value& value, std::optional<DType> dtype = std::nullopt);
  /// Converts values to tensors. Literals take the dtype of the other values.
  Terms tensors(const Values& values);
  /// Converts a number to a scalar of this dtype, without constraining the number's inferred type.
  Term number(const Value& value, DType dtype);
  Dim dim(const Value& value, Range range = {});
  /// Converts a row, or a vector of integers, to dims.
  Shape dims(const Value& value, Range range = {});
  /// Describes a value for an error message.
  std::string describe(const Value& value);

  // staging.cpp
  Value boolean(bool truth);
  Value text(std::string bytes);
  /// Computes a tensor while compiling. `what` names the value in the error if that is impossible.
  Tensor known(const Value& value, std::string_view what);
  /// Records that the code being elaborated needs values at compile time. The calls of such a function cannot
  /// share a specialization, whose arguments would exist only at run time.
  void note_staging() { ++stagings_; }

  // flow.cpp
  Type type_of(const Value& value);
  /// Returns the site's type variable, which is created on first use.
  Type type_at(CallSite& site);
  /// Returns the IR types that represent a type. Tuples are flattened, and an unsolved variable adds none.
  Layout layout(Type type, DataFamily* family = nullptr);
  /// Returns the single IR type that represents a type inside an object.
  ValueType stored(Type type, DataFamily* family = nullptr);
  /// Unifies the value's type with `type`, and returns the value as terms in that type's layout.
  Terms pass(const Value& value, Type type, CallSite& site);
  /// Undoes `pass`. Object types forget symbolic dims; `restores_dims` adds nodes that give them back.
  Value receive(const Terms& terms, Type type, bool restores_dims = true);
  /// `store` and `load` are like `pass` and `receive`, for a value in its `stored` representation.
  Term store(const Value& value, Type type, CallSite& site);
  Value load(Term term, Type type);
  /// Returns the terms if they match the layout. Otherwise a type has changed since they were built, and the
  /// result is placeholders.
  Terms fit(Terms terms, const Layout& layout);
  /// Returns an object's term, fitted to the object's current type.
  Term handle(const Object& object);

 private:
  using Body = FunctionRef<Value(const Values& arguments, const Destination& tail)>;
  /// Whether `?` in an annotation accepts any dim (`lenient`), or stays `?` as in a declaration (`fixed`).
  enum class Unknowns : bool { lenient, fixed };

  struct Matching;

  // entry.cpp
  void start_round();
  void check(const Function& function);
  void name_dims(const Annotation& annotation, ValueScope& scope);
  Values add_inputs(const Function& entry);
  Value add_input(const std::string& name, Type type);
  void add_outputs(const std::string& name, const Value& value, CallSite& site, Terms& outputs);

  // expressions.cpp
  Value look_up(const syntax::Name& name, const Location& place, const ValueScope& scope);
  Value field(const Value& subject, const std::string& label);
  Value evaluate_row(const syntax::Row& items, const Context& context);
  Value evaluate_block(const syntax::Block& block, const Context& context, const Destination* tail);
  void evaluate_let(const Let& let, const Context& context);
  void bind(const Pattern& pattern, const Value& value, ValueScope& scope);

  // branches.cpp
  Value evaluate_if(const Expression& whole, const Context& context, const Destination* tail);
  Value evaluate_match(const Expression& whole, const Context& context, const Destination* tail);
  Value join(CallSite& site, const Destination* tail, FunctionRef<Terms(const Destination&)> branches);
  Terms branch(Term condition, FunctionRef<Terms(bool)> side);
  Value evaluate_arm(const syntax::Arm& arm, const Values& named, const Context& context,
                     const Destination& tail);
  Terms follow(const Matching& matching, const Decision& decision, const Values& slots);

  // calls.cpp
  Value function_value(const Function& function, const ValueScope& scope);
  Value enter(const Function& function, const ValueScope& outer, const Invocation& call);
  Value call_object(const Object& function, const Invocation& call);
  Value call_member(const Function& member, const Object& closure, const ValueScope& outer,
                    const Invocation& call);
  Value call_recursive(const Function& function, const ValueScope& outer, const Invocation& call);
  Value call_plain(const Function& function, const ValueScope& outer, const Invocation& call);
  std::optional<Value> call_shared(const Function& function, const Invocation& call);
  Type function_type(std::size_t arity);
  Terms function_body(Type type, const ValueType& signature, const Terms& arguments, CallSite& site,
                      Body body);
  Term closure(Type type, CallSite& site, Body body);

  // flow.cpp
  Type tensor_type(const ValueType& type);
  Terms lower(const Value& value, Type type, CallSite& site);
  Terms placeholders(const Layout& layout);
  Terms deliver(const Value& value, const Destination& destination, CallSite& site);

  // annotations.cpp
  Type instantiate(const Annotation& annotation, const ValueScope& scope,
                   Unknowns unknowns = Unknowns::lenient);
  std::optional<DType> dtype_in(const Annotation& tensor, const ValueScope& scope);
  std::optional<std::vector<Extent>> extents_in(const Annotation& tensor, const ValueScope& scope);
  Type data_type(const TypeDeclaration& declaration);
  std::vector<Type> fields_of(const Variant& variant, Type data);
  void infer_generics(const Annotation& annotation, const Value& value, ValueScope& scope);
  void infer_generics(const Annotation& annotation, Type type, ValueScope& scope);
  void infer_generics(const Annotation& annotation, const std::optional<ValueType>& tensor,
                      ValueScope& scope);
  Value conform(const Value& value, const Annotation& annotation, const ValueScope& scope);
  Value conform_tensor(const Value& value, const Annotation& annotation, const ValueScope& scope);
  Value conform_function(const Callable& function, const Annotation& annotation, const ValueScope& scope);
  /// Checks a value against an annotation, and binds the generic names that are not yet in `scope`.
  Value ascribe(const Value& value, const Annotation& annotation, ValueScope& scope);
  Values ascribe(Values values, const std::vector<const Annotation*>& annotations, ValueScope& scope);
  Values ascribe_arguments(const Function& function, const Values& arguments, ValueScope& scope);

  Session& session_;
  graph::Function function_;
  graph::Builder top_{*function_.body};
  graph::Builder* builder_ = &top_;
  ops::FreshSymbols symbols_{function_};
  ValueScope globals_;
  /// The symbols of the inputs.
  std::vector<Dim> named_dims_;
  /// The inputs that the host has asked for, by name.
  std::unordered_map<std::string, graph::Value*> host_inputs_;

  // These containers own what a `Value` points to.
  std::deque<ValueScope> scopes_;
  std::deque<std::string> texts_;
  std::deque<Values> lists_;
  std::deque<Callable> callables_;

  std::unordered_map<std::string, ValueType> data_types_;
  /// The functions that took so long to elaborate that further calls share their specializations.
  std::unordered_set<const Function*> large_;
  /// The closure that this round has built for each specialization.
  std::unordered_map<const CallSite*, graph::Value*> shared_;
  std::int64_t stagings_ = 0;
  bool is_checking_ = false;
  /// Whether `fit` has replaced anything.
  bool is_stale_ = false;
  /// An error that is reported only if this round turns out to be the last.
  std::optional<std::string> deferred_error_;
};

/// The built-in names are the dtypes, the operators of ir/ops/registry.hpp, some convenience functions, and
/// the host's functions.
bool is_builtin(const Host& host, const std::string& name);
Value builtin(Elaborator& elaborator, const std::string& name);

/// Elaborates `x[i, a:b:step]` as NumPy does, except that a range beyond its axis is an error and is not
/// clamped. That keeps the size of the result a simple expression.
Value evaluate_indexing(Elaborator& elaborator, const syntax::Indexing& indexing, const Context& context);

/// Elaborates a formula such as `c[i, j] += a[i, k] * b[k, j]`.
Value evaluate_formula(Elaborator& elaborator, const syntax::Formula& formula, const Context& context);

}  // namespace ingot::language
