// The partial evaluator's abstract store: the known contents of references, with an undo log. Every write
// also stays in the program, so it is always safe to forget a content.
#pragma once

#include <unordered_set>

#include "ir/graph/builder.hpp"

namespace ingot::passes {

class Store {
 public:
  using Reference = graph::Value*;
  /// A position in the undo log.
  using Mark = std::size_t;

  /// Returns a null term if the content is unknown.
  graph::Term content(Reference reference) const;
  /// Records a new reference. Any facts about an erased value at the same address are dropped.
  void create(Reference reference, graph::Term content);
  void set(Reference reference, graph::Term content);
  void forget_all();

  /// Notes that a closure captures these values, and so may write them whenever it is called.
  void note_captured(const std::vector<graph::Value*>& values) {
    captured_.insert(values.begin(), values.end());
  }
  /// Forgets the references that have escaped, because unknown code has run. A reference escapes if it is
  /// captured, or has any use but a `read` or a `write` of it.
  void forget_escaped();
  /// Returns how often `forget_escaped` has been called.
  std::int64_t unknown_effects() const { return unknown_effects_; }

  Mark mark() const { return log_.size(); }
  /// Returns the references that had known contents at `mark`, and have been set since.
  std::vector<Reference> changed_since(Mark mark) const;
  void undo(Mark mark);

 private:
  void put(Reference reference, graph::Term content);
  bool has_escaped(Reference reference) const;

  std::unordered_map<Reference, graph::Term> contents_;
  /// The undo log, which holds the content that each change replaced.
  std::vector<std::pair<Reference, graph::Term>> log_;
  std::unordered_set<Reference> captured_;
  std::int64_t unknown_effects_ = 0;
};

/// Dead-store elimination: erases the references that are never read, and whatever only they kept in use.
void drop_unread_references(graph::Function& function);

}  // namespace ingot::passes
