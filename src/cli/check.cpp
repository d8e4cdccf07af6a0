#include "driver/check.hpp"

#include "api/internals.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/json.hpp"

namespace ingot::cli {
namespace {

std::optional<driver::Difference> find_difference(const Request& request) {
  const Source source(request);
  if (source.options.target == "interpreter")
    fail("check holds a CPU target against the interpreter; choose one");
  const driver::Pipeline pipeline = driver::pipeline_for(cpu::target_named(source.options.target));
  const driver::Options options = Internals::unwrap(source.options);
  const graph::Program& program = Internals::unwrap(source.program);

  const runtime::Signature signature = driver::signature_of(driver::specialize(program, options));
  const std::vector<Port> ports = api::publish(signature, signature.inputs);
  const std::vector<Array> inputs =
      api::converted(ports, make_up_inputs(ports, read_inputs(request, ports), {}));
  Integers dims(signature.symbols.size());
  runtime::bind_dims(signature, api::as_inputs(inputs), dims);
  return driver::check(program, options, pipeline,
                       mapped(inputs, [](const Array& input) { return Internals::unwrap(input); }),
                       request.tolerance);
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
