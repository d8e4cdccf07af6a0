#include "backend/loops/choice.hpp"

#include "ir/graph/attribute_text.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::loops {

std::string topic_name(Topic topic) {
  return std::array{"algorithm", "blocks", "tiles"}.at(static_cast<std::size_t>(topic));
}

Choice ChoicePoint::describe() const {
  std::vector<std::string> arguments;
  std::vector<Dim> symbols;
  for (const TensorType& type : part(node.operand_types(), 0, 2)) {
    arguments.push_back(to_string(type));
    for (const Dim& dim : type.shape) collect_symbols(dim, symbols);
  }
  const std::string subject = fmt::format("{}({}) -> {}{}", node.op()->name(),
                                          join(joined(arguments, graph::spell_attributes(*node.op(), {}))),
                                          node.result()->type(), detail);
  std::string key = subject;
  for (const Dim& symbol : symbols) {
    if (const auto size = typical_size(symbol))
      key += fmt::format("{} {} = {}", key == subject ? " at" : ",", symbol, *size);
  }
  return {topic, subject, key, features, {}, node.origins};
}

}  // namespace ingot::loops
