#include "ir/graph/dot.hpp"

#include "ir/graph/attribute_text.hpp"

namespace ingot::graph {
namespace {

/// Returns a quoted label for Graphviz, with a line for each string. A long line is cut short.
/// Graphviz reads backslash escapes and HTML entities in a label, so both are escaped.
std::string dot_label(const std::vector<std::string>& lines) {
  constexpr std::size_t widest = 80;
  std::string text;
  for (const std::string& line : lines) {
    for (const char letter : line.size() > widest ? line.substr(0, widest) + "..." : line) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
      if (letter == '&') text += "amp;";
    }
    text += "\\n";
  }
  return "\"" + text + "\"";
}

class Drawing {
 public:
  std::string draw(const Function& function) && {
    text_ = "digraph {\n  node [shape=box, fontname=monospace];\n";
    draw(*function.body, function.input_names);
    for (std::size_t i = 0; i < function.output_names.size(); ++i) {
      connect(function.body->results().at(i), vertex({spell_name(function.output_names[i])}, "ellipse"));
    }
    // An edge inside a cluster would pull its ends into that cluster.
    return text_ + edges_ + "}\n";
  }

 private:
  int vertex(const std::vector<std::string>& lines, std::string_view shape) {
    text_ += fmt::format("  n{} [shape={}, label={}];\n", count_, shape, dot_label(lines));
    return count_++;
  }

  void connect(const Value* value, int user) {
    edges_ += fmt::format("  n{} -> n{} [label={}];\n", sources_.at(value), user,
                          dot_label({to_string(value->type())}));
  }

  void draw(const Block& block, const std::vector<std::string>& names) {
    const std::vector<Value*> arguments = block.arguments();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      sources_[arguments[i]] =
          vertex({i < names.size() ? spell_name(names[i]) : fmt::format("argument {}", i)}, "ellipse");
    }
    for (const Node& node : block.nodes()) {
      if (node.as<Yield>() == nullptr) draw(node);
    }
  }

  void draw(const Node& node) {
    const auto attributes = spell_attributes(*node.op(), {.elide_constants = true});
    const int own = vertex(
        joined(joined({std::string(node.op()->name())}, attributes), mapped(node.origins, quote)), "box");
    for (const Value* operand : node.operands()) connect(operand, own);
    for (const Value* result : node.results()) sources_[result] = own;
    for (const auto& region : node.regions()) {
      text_ += fmt::format("  subgraph cluster{} {{\n", count_++);
      draw(*region, {});
      text_ += "  }\n";
      for (const Value* result : region->results()) connect(result, own);
    }
  }

  std::unordered_map<const Value*, int> sources_;
  std::string text_;
  std::string edges_;
  int count_ = 0;
};

}  // namespace

std::string to_dot(const Function& function) { return Drawing().draw(function); }

}  // namespace ingot::graph
