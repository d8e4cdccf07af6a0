#include "transform/partition/typical.hpp"

#include "ir/graph/labels.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::partition {

Typical::Typical(const graph::Function& function, const std::map<std::string, std::int64_t>& given) {
  const std::vector<std::string> names = graph::labels_of(function);
  for (const auto& [name, value] : given) {
    if (!contains(names, name)) {
      fail("the model has no symbolic dim {} to have a typical value; it has {}", quote(name),
           names.empty() ? "none" : join(mapped(names, quote)));
    }
    if (value < 0 || value > dim_range.high) fail("dim {} cannot be {}", quote(name), value);
    for (const Dim& symbol : graph::symbols_labelled(function, name)) dims_.emplace(symbol.name(), value);
  }
  for (const graph::Value* input : function.body->arguments()) {
    if (input->shape().size() > 1 && input->shape()[0].is_symbol())
      dims_.try_emplace(input->shape()[0].name(), 1);
  }
  for (const Dim& symbol : function.input_symbols()) dims_.try_emplace(symbol.name(), estimate(symbol));
}

std::int64_t Typical::operator()(const Dim& dim) const {
  const Dim rest = substitute(dim, [&](const Atom& symbol) {
    const auto known = dims_.find(symbol.name);
    return known != dims_.end() ? std::optional<Dim>(known->second) : std::nullopt;
  });
  return std::max<std::int64_t>(estimate(rest), 0);
}

std::int64_t Typical::bytes(const graph::Value* value) const { return (*this)(value->type().bytes()); }

double Typical::operations(const graph::Node& node) const {
  double inner = 0;
  for (const auto& region : node.regions()) {
    for (const graph::Node& each : region->nodes()) inner += operations(each);
  }
  // A loop that ends on a condition has a count that it is not meant to reach.
  const auto* loop = node.as<ops::Loop>();
  const std::int64_t turns = loop != nullptr ? std::min<std::int64_t>((*this)(loop->count), 1024) : 1;
  return static_cast<double>((*this)(ops::operations_of(node))) + (inner * static_cast<double>(turns));
}

}  // namespace ingot::partition
