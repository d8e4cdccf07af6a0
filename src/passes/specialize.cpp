#include "passes/copier.hpp"
#include "passes/passes.hpp"

namespace ingot::passes {

graph::Function specialize(const graph::Function& function, const std::map<std::string, std::int64_t>& dims) {
  graph::Function copy;
  graph::Builder builder(*copy.body);
  ops::FreshSymbols symbols(copy);
  Copier copier(builder, symbols);
  for (const auto& [name, value] : dims) copier.replace(Dim::symbol(name), value);
  copier.copy_function(function, copy);
  return copy;
}

}  // namespace ingot::passes
