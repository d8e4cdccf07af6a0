#include "fixtures.hpp"

namespace ingot {
namespace {

/// Its loss is a weight times a random number.
Program noisy_loss() {
  return Program::parse(R"(ingot 1
    function main() {
      w = constant(value = f32[1] {1}, weight = "w")
      key = random_key()
      bits = fold_in(key, key)
      noise = cast(bits, to = f32)
      scale = constant(value = f32[] {1e-19})
      small = multiply(noise, scale)
      loss = multiply(w, small)
      return loss
    })");
}

TEST(Trainer, ContinuesFromItsCheckpoint) {
  const auto path = std::filesystem::path(testing::TempDir()) / (std::to_string(getpid()) + "run.checkpoint");
  Trainer trainer(noisy_loss(), {.optimizer = Adam{.learning_rate = 0.1}});
  trainer.step({});
  trainer.save(path);
  Trainer resumed = Trainer::load(path, [](Options& options) { options.threads = 1; });
  std::filesystem::remove(path);
  EXPECT_EQ(resumed.steps(), 1);
  for (int step = 0; step < 3; ++step) EXPECT_EQ(resumed.step({}), trainer.step({}));
  EXPECT_THAT([&] { Trainer::load(path); }, fails_with("run.checkpoint"));
}

TEST(Trainer, RefusesEachOptionThatQuantizesByName) {
  EXPECT_THAT([] { Trainer(noisy_loss(), {}, {.precision = "w8"}); }, fails_with("takes no precision w8"));
  EXPECT_THAT([] { Trainer(noisy_loss(), {}, {.budget = 0.1}); }, fails_with("takes no budget"));
}

TEST(Model, ContinuesTheSequenceOfAnotherFromItsNextSeed) {
  const Model first = compile(noisy_loss(), {.seed = 7});
  const std::vector<float> earlier = values_of(first()[0]);
  const Model second = Model::from_bytes(first.bytes());
  EXPECT_FALSE(second.next_seed());
  second.reseed(first.next_seed().value());
  const std::vector<float> later = values_of(first()[0]);
  EXPECT_NE(later, earlier);
  EXPECT_EQ(values_of(second()[0]), later);
}

}  // namespace
}  // namespace ingot
