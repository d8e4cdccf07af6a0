#include "driver/check.hpp"

#include "api/internals.hpp"
#include "cli/json.hpp"
#include "cli/workload.hpp"
#include "driver/comparison.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::cli {
namespace {

bool quantizes(const graph::Function& function) {
  bool found = false;
  graph::for_each_block(*function.body, [&](const graph::Block& block) {
    found = found || std::ranges::any_of(block.nodes(), &graph::Node::as<ops::Quantize>);
  });
  return found;
}

std::optional<driver::Difference> find_difference(const Request& request) {
  const Workload workload(request);
  const bool rounds = workload.options.precision != Precision::f32 || quantizes(workload.program.main());
  return driver::check(
      workload.program, workload.options, workload.pipeline,
      mapped(workload.inputs, [](const Array& input) { return Internals::unwrap(input); }),
      rounds ? request.tolerance.value_or(driver::usual_tolerance(DType::f16)) : request.tolerance);
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const driver::Difference& difference) {
  return {{"symptom", difference.symptom},
          {"pass", or_null(difference.pass)},
          {"kernel", or_null(difference.kernel)},
          {"operators", difference.operators},
          {"nodes", difference.origins}};
}

std::string describe(const driver::Difference& difference) {
  const std::string place = difference.operators + graph::describe(difference.origins);
  const std::string cause =
      !difference.pass.empty()
          ? fmt::format("the pass {} is the first to change the result, at {}", difference.pass, place)
          : fmt::format("all passes agree; compiled code first differs in {}{}",
                        difference.kernel.empty() ? "" : difference.kernel + ": ", place);
  return fmt::format("{}\n{}\n", printable(difference.symptom), printable(cause));
}

}  // namespace

bool check(const Request& request) {
  const std::optional<driver::Difference> difference = find_difference(request);
  if (request.json) {
    print_json({{"agrees", !difference}, {"difference", difference ? to_json(*difference) : Json()}});
  } else {
    print(difference ? describe(*difference) : "the compiled model agrees with the interpreter\n");
  }
  return !difference;
}

}  // namespace ingot::cli
