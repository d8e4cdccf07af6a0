// What the public interface cannot reach: each of Ingot's own operators has a rule.
#include "transform/gradient/differentiate.hpp"

#include <gmock/gmock.h>

#include "ir/ops/elementwise.hpp"

namespace ingot::gradient {
namespace {

using graph::Term;
using graph::Terms;

struct Opaque final : graph::Define<Opaque> {
  static constexpr auto mnemonic = "opaque";
  std::vector<TensorType> infer(graph::Inference& operands) const override { return {operands[0]}; }
};

/// if flag { opaque(x) * w } else { w }
graph::Function with_opaque_branch() {
  graph::Function function{.output_names = {"y"}};
  graph::Builder builder(*function.body);
  ops::FreshSymbols symbols(function);
  const Term x = builder.term(function.add_input("x", {}));
  const Term w = builder.term(function.add_input("w", {}));
  const Term flag = builder.term(function.add_input("flag", {DType::boolean, {}}));
  builder.origins = {"odd one"};
  builder.yield(ops::branch(
      symbols, flag, [&] { return Terms{builder.add(Opaque(), {x}) * w}; }, [&] { return Terms{w}; }));
  return function;
}

TEST(Differentiate, NeedsNoRuleThatNoGradientReaches) {
  EXPECT_THAT(differentiate(with_opaque_branch(), {"w"}).output_names, testing::ElementsAre("y", "dy_dw"));
}

TEST(Differentiate, NamesANodeWithoutARuleEvenInABranch) {
  EXPECT_THAT(
      [] { differentiate(with_opaque_branch(), {"x"}); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("cannot differentiate opaque (from \"odd one\")")));
}

}  // namespace
}  // namespace ingot::gradient
