// Name resolution: one walk over the syntax tree with a stack of lexical scopes. It also declares the names
// that need no declaration, such as `n` in `x: f32[n]` and `k` in `c[i] += a[i, k]`.
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "frontend/language/syntax/stages.hpp"

namespace ingot::language {
namespace {

using namespace syntax;

/// The state of a `Definitions` while its bodies are resolved: the current function and the call graph.
struct Siblings {
  Function* current = nullptr;
  std::vector<Mention> mentions;
};

/// What a name refers to.
struct Meaning {
  const Binder* binder = nullptr;
  const Variant* variant = nullptr;
  Function* function = nullptr;
  Siblings* siblings = nullptr;
  const TypeDeclaration* type = nullptr;
};

/// Returns a type's key in a scope, where it may stand beside a value of the same name.
std::string type_key(const std::string& name) { return "type " + name; }

class Resolver {
 public:
  Resolver(NamePredicate is_builtin, Budget& budget) : is_builtin_(is_builtin), budget_(budget) {}

  /// Resolves a module, after the prelude and all that it imports.
  void resolve(Module& module) {
    module_ = &module;
    open_imports(module);
    scopes_.emplace_back();
    for (TypeDeclaration& type : module.types) declare(type);
    for (Let& let : module.lets) declare(let.pattern);
    Siblings& siblings = declare(module.definitions);
    for (TypeDeclaration& type : module.types) resolve(type);
    for (Let& let : module.lets) {
      resolve(let.annotation);
      resolve(let.value);
    }
    resolve(module.definitions, siblings);
    resolved_.emplace_back(&module, std::move(scopes_.back()));
  }

 private:
  /// Starts the stack of scopes with the top-level names of the prelude, and then of each module that this
  /// one imports, directly or not.
  void open_imports(const Module& module) {
    std::unordered_set<const Module*> visible;
    const auto add_imports = [&](const Module& importer) {
      for (const Import& import : importer.imports) visible.insert(import.module);
    };
    add_imports(module);
    scopes_.clear();
    for (const auto& [earlier, names] : std::views::reverse(resolved_)) {
      if (!visible.contains(earlier) && !earlier->end.source->is_prelude) continue;
      add_imports(*earlier);
      scopes_.push_front(names);
    }
  }

  template <class Work>
  void in_scope(const Work& work) {
    scopes_.emplace_back();
    work();
    scopes_.pop_back();
  }

  const Meaning* find(const std::string& name) const {
    for (std::size_t depth = scopes_.size(); depth-- > 0;) {
      if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end()) return &found->second;
    }
    return nullptr;
  }

  void declare(const std::string& name, const Location& place, const Meaning& meaning) {
    if (!scopes_.back().emplace(name, meaning).second) fail_at(place, "{} is already defined", name);
  }

  void declare(const Binder& binder) { declare(binder.name, binder.place, {&binder}); }

  void declare(TypeDeclaration& type) {
    if (dtype_named(type.name) || type.name == "Ref") fail_at(type.place, "{} is a built-in type", type.name);
    if (TypeDeclaration* hidden = std::exchange(types_[type.name], &type)) {
      if (!hidden->place.source->is_prelude) fail_at(type.place, "{} is already defined", type.name);
      hidden->name = "prelude." + hidden->name;  // Graph IR identifies data types by name
    }
    declare(type_key(type.name), type.place, {.type = &type});
    for (Variant& variant : type.variants) {
      variant.owner = &type;
      declare(variant.name, variant.place, {.variant = &variant});
    }
  }

  Siblings& declare(const Definitions& definitions) {
    Siblings& siblings = siblings_.emplace_back();
    for (Function* function : definitions.functions) {
      const Binder& binder = function->binder;
      declare(binder.name, binder.place, {&binder, nullptr, function, &siblings});
    }
    return siblings;
  }

  void declare(Pattern& pattern) {
    const auto& [name, place, is_generic] = pattern.binder;
    if (pattern.kind == Pattern::Kind::name) declare(pattern.binder);
    if (pattern.kind == Pattern::Kind::constructor) {
      const Meaning* meaning = find(name);
      if (meaning == nullptr || meaning->variant == nullptr)
        fail_at(place, "there is no constructor {}", name);
      pattern.variant = meaning->variant;
      if (const std::size_t fields = pattern.variant->fields.size(); fields != pattern.parts.size())
        fail_at(place, "{} has {}, not {}", name, counted(fields, "field"), pattern.parts.size());
    }
    for (Pattern& inner : pattern.parts) declare(inner);
  }

  /// Runs `work`, and lets the names that it declares shadow earlier names of the same scope.
  template <class Work>
  void redeclare(const Work& work) {
    scopes_.emplace_back();
    work();
    for (const auto& [name, meaning] : scopes_.back()) scopes_[scopes_.size() - 2][name] = meaning;
    scopes_.pop_back();
  }

  /// Declares each undefined name among the dims as an implicit generic, like `n` in `x: f32[n]`.
  void imply_dims(const Annotation& type) {
    for (const Expression* dim : type.dims) {
      if (dim != nullptr && dim->as<Spread>() != nullptr) dim = dim->as<Spread>()->row;
      const Name* name = dim != nullptr ? dim->as<Name>() : nullptr;
      if (name != nullptr && find(name->text) == nullptr)
        declare(module_->implied.emplace_back(Binder{name->text, dim->place, true}));
    }
    for (const Annotation& inner : type.parts) imply_dims(inner);
  }

  void resolve(TypeDeclaration& type) {
    in_scope([&] {
      for (const Binder& generic : type.generics) declare(generic);
      if (type.alias) resolve(*type.alias);
      for (Variant& variant : type.variants) {
        for (Annotation& field : variant.fields) resolve(field);
      }
    });
  }

  void resolve(Annotation& type) {
    for (Expression* dim : type.dims) resolve(dim);
    for (Annotation& inner : type.parts) resolve(inner);
    const Meaning* meaning = find(type.name);
    const Binder* binder = meaning != nullptr ? meaning->binder : nullptr;
    if (type.kind == Annotation::Kind::tensor && !dtype_named(type.name)) {
      if (binder == nullptr) fail_at(type.place, "there is no dtype {}", type.name);
      type.binder = binder;
    } else if (type.kind == Annotation::Kind::named) {
      if (binder != nullptr && binder->is_generic) {
        type.binder = binder;
      } else if (const Meaning* declared = find(type_key(type.name))) {
        type.declaration = declared->type;
      } else {
        fail_at(type.place, "there is no type {}", type.name);
      }
      const std::size_t wanted = type.binder != nullptr ? 0 : type.declaration->generics.size();
      if (type.parts.size() != wanted)
        fail_at(type.place, "{} takes {}, not {}", type.name, counted(wanted, "type"), type.parts.size());
    }
  }

  void resolve(Function& function) {
    in_scope([&] {
      for (const Binder& generic : function.generics) declare(generic);
      for (const Parameter& parameter : function.parameters) imply_dims(parameter.annotation);
      for (Parameter& parameter : function.parameters) resolve(parameter.annotation);
      resolve(function.result);
      for (Parameter& parameter : function.parameters) declare(parameter.pattern);
      resolve(function.body);
    });
  }

  void resolve(const Definitions& definitions, Siblings& siblings) {
    for (Function* function : definitions.functions) resolve(*(siblings.current = function));
    siblings.current = nullptr;
    find_recursion(definitions, siblings.mentions, budget_);
  }

  void declare_index(const Binder& index) {
    if (formula_scope_->emplace(index.name, Meaning{&index}).second) formula_->indices.push_back(&index);
  }

  void resolve(Formula& formula) {
    if (formula_ != nullptr) fail("a formula cannot hold another");
    for (const Formula::Range& range : formula.ranges) resolve({range.first, range.end});
    in_scope([&] {
      const ScopedValue current(formula_, &formula);
      formula_scope_ = &scopes_.back();
      for (const Binder& index : formula.left) declare_index(index);
      for (const Formula::Range& range : formula.ranges) declare_index(range.index);
      resolve(formula.right);
    });
    if (!presumed_.empty()) fail_at(presumed_.front()->place, "{} is not defined", presumed_.front()->name);
  }

  void resolve(Indexing& indexing) {
    resolve(indexing.subject);
    const int uses = index_uses_;
    const ScopedValue depth(subscript_depth_, formula_ != nullptr ? subscript_depth_ + 1 : 0);
    for (const Subscript& at : indexing.subscripts) resolve({at.start, at.stop, at.step});
    indexing.is_element = index_uses_ != uses;
  }

  void resolve(Name& name, const Location& place, const Call* call) {
    if (formula_ != nullptr && !name.is_builtin && find(name.text) == nullptr &&
        (!is_builtin_(name.text) || formula_->subscript_terms.contains(name.text)))
      declare_index(*presumed_.emplace_back(&module_->implied.emplace_back(Binder{name.text, place})));
    const Meaning* meaning = name.is_builtin ? nullptr : find(name.text);
    if (meaning == nullptr) {
      if (!is_builtin_(name.text)) fail_at(place, "{} is not defined", name.text);
      return;
    }
    name.binder = meaning->binder;
    name.variant = meaning->variant;
    if (subscript_depth_ > 0) std::erase(presumed_, name.binder);
    if (formula_ != nullptr && contains(formula_->indices, name.binder)) ++index_uses_;
    if (meaning->siblings != nullptr && meaning->siblings->current != nullptr)
      meaning->siblings->mentions.push_back({meaning->siblings->current, meaning->function, call});
  }

  void resolve(Statement& statement) {
    if (Let* let = std::get_if<Let>(&statement)) {
      resolve(let->value);
      imply_dims(let->annotation);
      resolve(let->annotation);
      redeclare([&] { declare(let->pattern); });
      return;
    }
    Siblings* siblings = nullptr;
    redeclare([&] { siblings = &declare(std::get<Definitions>(statement)); });
    resolve(std::get<Definitions>(statement), *siblings);
  }

  void resolve(Match& match) {
    resolve(match.subject);
    const std::size_t outside = most_copies_;
    std::vector<std::size_t> inside;
    for (Arm& arm : match.arms) {
      most_copies_ = 1;
      in_scope([&] {
        declare(arm.pattern);
        resolve(arm.body);
      });
      inside.push_back(most_copies_);
    }
    match.decision = decide(match.arms, budget_);

    // An arm's body is copied into each leaf that selects it. Where nested matches would multiply those
    // copies past this limit, the leaves share one closure instead.
    constexpr std::size_t many_copies = 16;
    most_copies_ = outside;
    for (std::size_t i = 0; i < match.arms.size(); ++i) {
      Arm& arm = match.arms[i];
      arm.is_shared = arm.leaves > 1 && inside[i] > 1 && arm.leaves * inside[i] > many_copies;
      most_copies_ = std::max(most_copies_, inside[i] * (arm.is_shared ? 1 : arm.leaves));
    }
  }

  void resolve(const std::vector<Expression*>& expressions) {
    for (Expression* expression : expressions) resolve(expression);
  }

  /// Resolves an expression. If the expression is a callee, `call` is its call.
  void resolve(Expression* expression, const Call* call = nullptr) {
    if (expression == nullptr) return;
    const Overloaded cases{[](Literal&) {},
                           [&](Name& name) { resolve(name, expression->place, call); },
                           [&](Tuple& tuple) { resolve(tuple.items); },
                           [&](Row& row) { resolve(row.items); },
                           [&](Spread& spread) { resolve(spread.row); },
                           [&](Field& field) { resolve(field.tuple); },
                           [&](Call& inner) {
                             resolve(inner.function, &inner);
                             resolve(inner.arguments);
                           },
                           [&](Indexing& indexing) { resolve(indexing); },
                           [&](Formula& formula) { resolve(formula); },
                           [&](Lambda& lambda) { resolve(*lambda.function); },
                           [&](If& choice) { resolve({choice.condition, choice.if_true, choice.if_false}); },
                           [&](Match& match) { resolve(match); },
                           [&](Block& block) {
                             in_scope([&] {
                               for (Statement& statement : block.statements) resolve(statement);
                               resolve(block.result);
                             });
                           }};
    locating(expression->place, [&] {
      const auto level = budget_.descend();
      std::visit(cases, expression->form);
    });
  }

  NamePredicate is_builtin_;
  Budget& budget_;
  Module* module_ = nullptr;
  std::deque<std::unordered_map<std::string, Meaning>> scopes_;
  /// The modules so far, each with its top-level names.
  std::vector<std::pair<const Module*, std::unordered_map<std::string, Meaning>>> resolved_;
  /// The types of all modules so far, by name.
  std::unordered_map<std::string, TypeDeclaration*> types_;
  std::deque<Siblings> siblings_;
  /// The most copies that decision trees make of any one expression, so far, within the innermost arm.
  std::size_t most_copies_ = 1;

  // The state of the formula whose right side is being resolved.
  Formula* formula_ = nullptr;
  std::unordered_map<std::string, Meaning>* formula_scope_ = nullptr;
  /// Undefined names that are presumed to be indices, and that no subscript has used yet.
  std::vector<const Binder*> presumed_;
  int subscript_depth_ = 0;
  int index_uses_ = 0;
};

}  // namespace

void resolve(const std::vector<Module*>& modules, NamePredicate is_builtin, Budget& budget) {
  Resolver resolver(is_builtin, budget);
  for (Module* module : modules) resolver.resolve(*module);
}

}  // namespace ingot::language
