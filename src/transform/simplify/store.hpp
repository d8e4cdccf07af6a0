// What the partial evaluator knows of references. Every write is also left in the program, so forgetting is
// always safe.
#pragma once

#include <unordered_set>

#include "ir/graph/builder.hpp"

namespace ingot::passes {

class Store {
 public:
  using Reference = graph::Value*;
  /// A moment to come back to.
  using Mark = std::size_t;

  /// No term if it is unknown.
  graph::Term content(Reference reference) const;
  /// For a reference that has just been made. It may have the address of a value that has been erased.
  void create(Reference reference, graph::Term content);
  void set(Reference reference, graph::Term content);
  void forget_all();

  /// A closure holds these, and so may write them whenever it is called.
  void note_captured(const std::vector<graph::Value*>& values) {
    captured_.insert(values.begin(), values.end());
  }
  /// Something unknown has run, which may have written any reference that is not used by its name alone.
  void forget_escaped();
  /// How often that has happened.
  std::int64_t unknown_effects() const { return unknown_effects_; }

  Mark mark() const { return log_.size(); }
  /// Of the references that were known then.
  std::vector<Reference> changed_since(Mark mark) const;
  void undo(Mark mark);

 private:
  void put(Reference reference, graph::Term content);
  bool has_escaped(Reference reference) const;

  std::unordered_map<Reference, graph::Term> contents_;
  /// What each change replaced.
  std::vector<std::pair<Reference, graph::Term>> log_;
  std::unordered_set<Reference> captured_;
  std::int64_t unknown_effects_ = 0;
};

/// Erases references that are only ever written, and whatever only they kept in use.
void drop_unread_references(graph::Function& function);

}  // namespace ingot::passes
