// Implements `grad`.
#include "api/internals.hpp"
#include "transform/gradient/differentiate.hpp"

namespace ingot::inline v1 {

Program grad(const Program& program, const std::vector<std::string>& wrt,
             const std::variant<std::size_t, std::string>& of) {
  const graph::Function& function = Internals::unwrap(program).main();
  const std::vector<std::string>& names = function.output_names;
  const auto position_of = [&](const std::string& name) -> std::size_t {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      fail("there is no output {}; the outputs are {}", quote(name), join(mapped(names, quote)));
    return found - names.begin();
  };
  const std::size_t result =
      std::visit(Overloaded{[](std::size_t position) { return position; }, position_of}, of);
  return Internals::wrap(map_versions(Internals::unwrap(program), [&](const graph::Function& version) {
    return gradient::differentiate(version, wrt, result);
  }));
}

}  // namespace ingot::inline v1
