// Random operators. As in LiteRT, a node with seeds gives the same sequence of results in every process, and
// advances from one run to the next.
#include <bit>

#include "frontend/lowerings/math/distributions.hpp"
#include "frontend/tflite/operators.hpp"

namespace ingot::tflite {
namespace {

/// A node whose two seeds are both 0 is not seeded.
Term random_key_of(const Node& node) {
  const std::uint64_t first = node.options<schema::RandomOptions>().seed();
  const std::uint64_t second = node.options<schema::RandomOptions>().seed2();
  const auto seed = static_cast<std::int64_t>(first ^ std::rotl(second, 32));
  return random_key(node.builder(), first != 0 || second != 0 ? std::optional(seed) : std::nullopt);
}

/// Draws from the standard form of a distribution, whose two parameters are 0 and 1.
Operator standard(Term (*draw)(Term, DType, const Shape&, double, double)) {
  return {[draw](const Node& node) {
    const DType dtype = node.output().dtype;
    if (!is_float(dtype)) fail("its output is {}, and it draws only floats", dtype);
    const Term key = random_key_of(node);
    return draw(key, dtype, node.dims(0), 0, 1);
  }};
}

Term multinomial(const Node& node) {
  const std::vector<Dim> samples = node.dims(1);
  if (samples.size() != 1) fail("the number of samples is {}, and must be a scalar", node[1].type());
  return ops::cast(categorical(random_key_of(node), node[0], samples.front()), node.output().dtype);
}

}  // namespace

Operators random_operators() {
  using enum BuiltinOperator;
  return {
      {MULTINOMIAL, {multinomial}},
      {RANDOM_STANDARD_NORMAL, standard(random_normal)},
      {RANDOM_UNIFORM, standard(random_uniform)},
  };
}

}  // namespace ingot::tflite
