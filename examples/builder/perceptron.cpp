// Builds a two-layer perceptron that computes exclusive or, compiles it, runs it and saves it.
#include <ingot/ingot.hpp>
#include <iostream>

namespace {

using ingot::Array;
using ingot::Value;

ingot::Program perceptron() {
  ingot::Builder builder;
  const Value bits = builder.input("bits", ingot::DType::f32, {"batch", 2});
  const Value first_weights = builder.constant(Array::of<float>({2, 2}, {1, 1, 1, 1}));
  const Value first_bias = builder.constant(Array::of<float>({2}, {0, -1}));
  const Value second_weights = builder.constant(Array::of<float>({2}, {1, -2}));

  const Value hidden = relu(matmul(bits, first_weights) + first_bias);
  builder.output("xor", matmul(hidden, second_weights));
  return builder.finish();
}

}  // namespace

int main(int argument_count, char** arguments) try {
  const ingot::Program program = perceptron();
  std::cout << program.text() << '\n';

  const ingot::Model model = ingot::compile(program);
  const std::vector<float> bits{0, 0, 0, 1, 1, 0, 1, 1};
  const Array result = model(Array::view({4, 2}, bits.data()))[0];
  for (std::size_t row = 0; row < result.size(); ++row) {
    std::cout << bits[2 * row] << " xor " << bits[(2 * row) + 1] << " = " << result.values<float>()[row]
              << '\n';
  }
  if (argument_count > 1) model.save(arguments[1]);
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
