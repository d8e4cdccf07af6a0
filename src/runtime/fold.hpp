// A fold (catamorphism) over a value of an algebraic data type. It converts the value between any two
// representations (Python, C, C++, the interpreter's, records), and checks it against its type on the way.
// For example, folding `Node(Leaf(a), Leaf(b))` calls, in post-order:
//
//     build(Node, {build(Leaf, {tensor(a)}), build(Leaf, {tensor(b)})})
//
// The traversal uses an explicit stack, converts a shared subvalue once, and refuses a cycle. It is generic
// in `Port`, so it works with the runtime's signatures and with the public API's.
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

/// One level of a value: its constructor, and its fields, which are not yet converted.
template <class Node>
struct Layer {
  const void* identity;  ///< the same wherever this value is shared; null if it cannot be
  std::string_view constructor;
  std::vector<Node> fields;
};

/// The state of one fold. A `Translator` defines the types `Node` (the source representation) and `Result`,
/// and these methods, whose errors name the `Port` that they are given:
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
      Frame& frame = path_.back();
      if (frame.visited == frame.fields.size()) {
        finish(frame);
        path_.pop_back();
      } else {
        const Node field = std::move(frame.fields[frame.visited]);
        visit(field, frame.constructor->fields[frame.visited++]);
      }
    }
    return std::move(results_.back());
  }

 private:
  using Constructor = Types::mapped_type::value_type;

  /// A value on the path from the root, of whose fields the first `visited` have been entered.
  struct Frame {
    const Constructor* constructor;
    std::size_t number;
    std::vector<Node> fields;
    std::optional<Result>* shared;
    std::size_t visited = 0;
  };

  /// Returns the path to the current value, such as `tree.Node[1].Leaf[0]`. An item of a list or a tuple is
  /// written as just its index.
  std::string format_path() const {
    constexpr std::size_t half = 100;
    std::string text;
    std::size_t skipped = 0;
    for (const Frame& frame : path_) {
      const std::string& name = frame.constructor->name;
      const std::size_t field = frame.visited - 1;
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

  /// Formatting the path is slow, so it is done only on failure: the visit is then repeated with the path as
  /// the name in the error.
  void visit(const Node& node, const Port& port) {
    try {
      enter(node, port);
    } catch (const Error&) {
      Port named = port;
      named.name = format_path();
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
      const std::string known = comma_separated(constructors, &Constructor::name);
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

  void finish(const Frame& frame) {
    Result result =
        translator_.build(*frame.constructor, frame.number, std::span(results_).last(frame.visited));
    results_.erase(results_.end() - frame.visited, results_.end());
    if (frame.shared != nullptr) *frame.shared = result;
    results_.push_back(std::move(result));
  }

  const Types& types_;
  const Port& port_;
  Translator& translator_;
  std::vector<Frame> path_;
  std::vector<Result> results_;
  /// The results of shared values, by identity and type. A value that is still on the path has no result yet.
  std::map<std::pair<const void*, const void*>, std::optional<Result>> shared_;
};

template <class Translator>
auto fold(const auto& types, const auto& port, const typename Translator::Node& root, Translator translator) {
  return Folder(types, port, translator).fold(root);
}

}  // namespace ingot::runtime
