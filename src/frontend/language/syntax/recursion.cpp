// Finds the groups of mutually recursive functions, which are the strongly connected components of the call
// graph, by Tarjan's algorithm. It also finds their *fixed* parameters (static arguments), which every
// recursive call passes on unchanged. Here only `f` is fixed:
//
//   fn fold(f, total, items) { ... fold(f, f(total, first), rest) ... }
#include <unordered_map>

#include "frontend/language/syntax/stages.hpp"

namespace ingot::language {
namespace {

Parameter* parameter_named(Function& function, const std::string& name) {
  const auto found = std::ranges::find_if(function.parameters, [&](const Parameter& parameter) {
    return parameter.pattern.kind == Pattern::Kind::name && parameter.pattern.binder.name == name;
  });
  return found != function.parameters.end() ? &*found : nullptr;
}

/// Returns whether the call passes the caller's parameter `name` as the callee's parameter of the same name.
bool passes_on(const Mention& mention, const std::string& name) {
  const Parameter* own = parameter_named(*mention.caller, name);
  const Parameter* other = parameter_named(*mention.callee, name);
  if (own == nullptr || other == nullptr || mention.call == nullptr) return false;
  if (mention.call->arguments.size() != mention.callee->parameters.size()) return false;
  const auto* argument =
      mention.call->arguments[other - mention.callee->parameters.data()]->as<syntax::Name>();
  return argument != nullptr && argument->binder == &own->pattern.binder;
}

class SccFinder {
 public:
  SccFinder(const std::vector<Mention>& mentions, Budget& budget) : budget_(budget) {
    for (const Mention& mention : mentions) vertices_[mention.caller].mentions.push_back(mention);
  }

  void visit(Function* function) {
    const auto level = budget_.descend();
    Vertex& vertex = vertices_[function];
    if (vertex.is_seen) return;
    vertex.is_seen = true;
    const std::size_t height = vertex.lowest = stack_.size();
    stack_.push_back(function);
    for (const Mention& mention : vertex.mentions) {
      visit(mention.callee);
      vertex.lowest = std::min(vertex.lowest, vertices_[mention.callee].lowest);
    }
    if (vertex.lowest != height) return;
    finish_component(part(stack_, height, stack_.size()));
    stack_.resize(height);
  }

 private:
  static constexpr std::size_t grouped = -1;

  struct Vertex {
    std::vector<Mention> mentions;
    bool is_seen = false;
    /// Tarjan's lowlink: the lowest stack position reachable from the vertex, or `grouped` once it is popped.
    std::size_t lowest = 0;
  };

  /// Finishes a component. If it has a cycle, records the group and marks its fixed parameters.
  void finish_component(const std::vector<Function*>& members) {
    std::vector<Mention> inner;
    for (Function* member : members) {
      for (const Mention& mention : vertices_[member].mentions) {
        if (vertices_[mention.callee].lowest != grouped) inner.push_back(mention);
      }
    }
    for (Function* member : members) vertices_[member].lowest = grouped;
    if (inner.empty()) return;

    const auto group = std::make_shared<const std::vector<const Function*>>(members.begin(), members.end());
    for (Function* member : members) member->group = group;
    for (const Parameter& parameter : members.front()->parameters) {
      const std::string& name = parameter.pattern.binder.name;
      if (!std::ranges::all_of(inner, [&](const Mention& mention) { return passes_on(mention, name); }))
        continue;
      for (Function* member : members) parameter_named(*member, name)->is_fixed = true;
    }
  }

  Budget& budget_;
  std::unordered_map<Function*, Vertex> vertices_;
  std::vector<Function*> stack_;
};

}  // namespace

void find_recursion(const Definitions& definitions, const std::vector<Mention>& mentions, Budget& budget) {
  SccFinder finder(mentions, budget);
  for (Function* function : definitions.functions)
    locating(function->binder.place, [&] { finder.visit(function); });
}

}  // namespace ingot::language
