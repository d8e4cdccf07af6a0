// `ingot check` compares compiled code with the interpreter.
#include "cli/inputs.hpp"

namespace ingot::cli {
namespace {

std::optional<Difference> find_difference(const Request& request) {
  const Workload workload(request);
  return ingot::check(workload.program, workload.inputs, workload.options, request.tolerance);
}

Json to_json(const Difference& difference) {
  return {{"symptom", difference.symptom},
          {"pass", null_if_empty(difference.pass)},
          {"kernel", null_if_empty(difference.kernel)},
          {"operators", difference.operators},
          {"nodes", difference.origins}};
}

std::string describe(const Difference& difference) {
  const std::string place =
      difference.operators +
      (difference.origins.empty() ? "" : fmt::format(" (from {:?})", fmt::join(difference.origins, ", ")));
  const std::string cause =
      !difference.pass.empty()
          ? fmt::format("the pass {} is the first to change the result, at {}", difference.pass, place)
          : fmt::format("all passes agree; compiled code first differs in {}{}",
                        difference.kernel.empty() ? "" : difference.kernel + ": ", place);
  return fmt::format("{}\n{}\n", printable(difference.symptom), printable(cause));
}

}  // namespace

bool check(const Request& request) {
  const std::optional<Difference> difference = find_difference(request);
  if (request.json) {
    print_json({{"agrees", !difference}, {"difference", difference ? to_json(*difference) : Json()}});
  } else {
    print(difference ? describe(*difference) : "the compiled model agrees with the interpreter\n");
  }
  return !difference;
}

}  // namespace ingot::cli
