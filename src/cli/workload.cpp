#include "cli/workload.hpp"

#include "api/internals.hpp"
#include "cli/inputs.hpp"
#include "driver/call_signature.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::cli {

Workload::Workload(const Request& request)
    : source(request),
      program(Internals::unwrap(source.program)),
      options(Internals::unwrap(source.options)),
      pipeline(options),
      threads(runtime::choose_thread_count(request.options.threads)) {
  const runtime::Signature signature = driver::signature_of(driver::specialize(program, options));
  runtime::expect_tensors(signature);
  ports = api::publish(signature, signature.inputs);
  inputs = api::converted(ports, make_up_inputs(ports, read_inputs(request, ports), {}));
  Integers dims(signature.symbols.size());
  runtime::bind_dims(signature, api::as_inputs(inputs), dims);
}

Json Workload::describe_inputs() const {
  Json described = Json::array();
  for (std::size_t i = 0; i < inputs.size(); ++i)
    described.push_back(
        {{"name", ports[i].name}, {"dtype", name_of(inputs[i].dtype())}, {"shape", inputs[i].shape()}});
  return described;
}

std::string setting_of(const Json& report) {
  std::string text;
  for (const Json& input : report.at("inputs")) {
    text += labelled("input", fmt::format("{}: {}{}", input.at("name").get<std::string>(),
                                          input.at("dtype").get<std::string>(),
                                          to_string(input.at("shape").get<Integers>())));
  }
  return text + labelled("threads", report.at("threads").dump());
}

}  // namespace ingot::cli
