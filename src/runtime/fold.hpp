// The one walk over a value of a data type, which takes it from any form to any other and checks it on the
// way. It does not recurse, visits a shared part once, and refuses a cycle. It serves the runtime's ports and
// the public ones alike.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/errors.hpp"

namespace ingot::runtime {

/// The outermost layer of a value whose parts are `Node`s.
template <class Node>
struct Layer {
  const void* identity;  ///< the same wherever this value is shared; null if it cannot be
  std::string_view constructor;
  std::vector<Node> fields;
};

[[noreturn]] void refuse_value(const auto& port, std::string_view complaint) {
  throw ArgumentError(concat("input \"", port.name, "\" ", complaint));
}

/// A `Translator` has the types `Node` and `Result`, and these, whose errors name the port that they are
/// given:
///
///     Result tensor(const Node&, const Port&);
///     Layer<Node> open(const Node&, const Port&);
///     Result build(const Constructor&, std::size_t number, std::span<Result> fields);
template <class Types, class Port, class Translator>
class Folder {
 public:
  using Node = Translator::Node;
  using Result = Translator::Result;

  Folder(const Types& types, const Port& port, Translator& translator)
      : types_(types), port_(port), translator_(translator) {}

  Result fold(const Node& root) && {
    for (visit(root, port_); !path_.empty();) {
      Step& step = path_.back();
      if (step.visited == step.fields.size()) {
        finish(step);
        path_.pop_back();
      } else {
        const Node field = std::move(step.fields[step.visited]);
        visit(field, step.constructor->fields[step.visited++]);
      }
    }
    return std::move(results_.back());
  }

 private:
  using Constructor = Types::mapped_type::value_type;

  struct Step {
    const Constructor* constructor;
    std::size_t number;
    std::vector<Node> fields;
    std::optional<Result>* shared;
    std::size_t visited = 0;
  };

  /// Such as `tree.Node[1].Leaf[0]`. The items of a list or a tuple just have their numbers.
  std::string spell_path() const {
    constexpr std::size_t half = 100;
    std::string text;
    std::size_t skipped = 0;
    for (const Step& step : path_) {
      const std::string& name = step.constructor->name;
      const std::size_t field = step.visited - 1;
      if (name == "Cons" && field == 1) {
        ++skipped;
      } else if (name == "Cons" || name == "Tuple") {
        text += concat("[", std::exchange(skipped, 0) + field, "]");
      } else {
        text += concat(".", name, "[", field, "]");
      }
    }
    if (skipped > 0) text += concat("[", skipped, ":]");
    if (text.size() > 2 * half) text.replace(half, text.size() - (2 * half), " ... ");
    return port_.name + text;
  }

  /// Spelling the path is slow, so only a visit that has failed is made again under that name.
  void visit(const Node& node, const Port& port) {
    try {
      enter(node, port);
    } catch (const Error&) {
      Port named = port;
      named.name = spell_path();
      enter(node, named);
      throw;
    }
  }

  void enter(const Node& node, const Port& port) {
    if (port.data_type.empty()) return results_.push_back(translator_.tensor(node, port));
    const auto& constructors = types_.at(port.data_type);
    auto [identity, name, fields] = translator_.open(node, port);
    const auto found = std::ranges::find(constructors, name, &Constructor::name);
    if (found == constructors.end()) {
      std::string known;
      for (const Constructor& other : constructors) known += concat(known.empty() ? "" : ", ", other.name);
      refuse_value(port, concat("has the constructor \"", name, "\"; ", port.data_type, " has ", known));
    }
    if (fields.size() != found->fields.size()) {
      refuse_value(port, concat("has ", fields.size(), fields.size() == 1 ? " field; " : " fields; ", name,
                                " takes ", found->fields.size()));
    }

    std::optional<Result>* shared = nullptr;
    if (identity != nullptr) {
      const auto [entry, is_new] = shared_.try_emplace({identity, &constructors});
      if (!is_new && !entry->second) refuse_value(port, "is a part of itself");
      if (!is_new) return results_.push_back(*entry->second);
      shared = &entry->second;
    }
    path_.push_back(
        {&*found, static_cast<std::size_t>(found - constructors.begin()), std::move(fields), shared});
  }

  void finish(const Step& step) {
    Result result = translator_.build(*step.constructor, step.number, std::span(results_).last(step.visited));
    results_.erase(results_.end() - step.visited, results_.end());
    if (step.shared != nullptr) *step.shared = result;
    results_.push_back(std::move(result));
  }

  const Types& types_;
  const Port& port_;
  Translator& translator_;
  std::vector<Step> path_;
  std::vector<Result> results_;
  /// By identity and type. One that is on the path has no result yet.
  std::map<std::pair<const void*, const void*>, std::optional<Result>> shared_;
};

template <class Translator>
auto fold(const auto& types, const auto& port, const typename Translator::Node& root, Translator translator) {
  return Folder(types, port, translator).fold(root);
}

}  // namespace ingot::runtime
