#include "transform/simplify/store.hpp"

#include "ir/ops/objects.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

bool is_written_by(const graph::Use& use) {
  return use.operand == 0 && use.node->as<ops::Write>() != nullptr;
}

/// Erases the references that are only written, with their writes. Returns whether there were any.
bool drop_once(graph::Function& function) {
  std::vector<graph::Node*> unread = all_nodes(*function.body);
  std::erase_if(unread, [](const graph::Node* node) {
    return node->as<ops::Reference>() == nullptr ||
           !std::ranges::all_of(node->result()->uses(), is_written_by);
  });
  for (graph::Node* reference : unread) {
    for (const graph::Use& use : std::vector(reference->result()->uses())) use.node->block().erase(*use.node);
    reference->block().erase(*reference);
  }
  return !unread.empty();
}

}  // namespace

graph::Term Store::content(Reference reference) const {
  const auto found = contents_.find(reference);
  return found != contents_.end() ? found->second : graph::Term();
}

void Store::create(Reference reference, graph::Term content) {
  captured_.erase(reference);
  set(reference, content);
}

void Store::set(Reference reference, graph::Term content) {
  log_.emplace_back(reference, this->content(reference));
  put(reference, content);
}

void Store::put(Reference reference, graph::Term content) {
  if (content) {
    contents_[reference] = content;
  } else {
    contents_.erase(reference);
  }
}

void Store::forget_all() {
  while (!contents_.empty()) set(contents_.begin()->first, {});
}

bool Store::has_escaped(Reference reference) const {
  return captured_.contains(reference) || !std::ranges::all_of(reference->uses(), [](const graph::Use& use) {
           return is_written_by(use) || use.node->as<ops::Read>() != nullptr;
         });
}

void Store::forget_escaped() {
  ++unknown_effects_;
  for (auto next = contents_.begin(); next != contents_.end();) {
    if (const Reference reference = next++->first; has_escaped(reference)) set(reference, {});
  }
}

std::vector<Store::Reference> Store::changed_since(Mark mark) const {
  std::vector<Reference> changed;
  std::unordered_set<Reference> seen;
  for (const auto& [reference, before] : std::span(log_).subspan(mark)) {
    if (seen.insert(reference).second && before) changed.push_back(reference);
  }
  return changed;
}

void Store::undo(Mark mark) {
  for (; log_.size() > mark; log_.pop_back()) put(log_.back().first, log_.back().second);
}

/// Erasing a reference may kill a closure that reads another reference, so the pass repeats.
void drop_unread_references(graph::Function& function) {
  constexpr int most_rounds = 8;
  eliminate_dead_code(function);
  for (int round = 0; round < most_rounds && drop_once(function); ++round) eliminate_dead_code(function);
}

}  // namespace ingot::passes
