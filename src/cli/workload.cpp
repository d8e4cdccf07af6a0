#include "cli/workload.hpp"

#include "api/internals.hpp"
#include "cli/inputs.hpp"
#include "runtime/thread_count.hpp"

namespace ingot::cli {

Workload::Workload(const Request& request)
    : source(request),
      program(Internals::unwrap(source.program)),
      options(Internals::unwrap(source.options)),
      threads(runtime::choose_thread_count(request.options.threads)) {
  if (options.target == "interpreter") fail("the interpreter target makes no code; choose a CPU target");
  target = cpu::target_named(options.target);
  driver::check_disabled(driver::pipeline_for(target), options);

  const runtime::Signature signature = driver::signature_of(driver::specialize(program, options));
  ports = api::publish(signature, signature.inputs);
  inputs = api::converted(ports, make_up_inputs(ports, read_inputs(request, ports), {}));
  Integers dims(signature.symbols.size());
  runtime::bind_dims(signature, api::as_inputs(inputs), dims);
}

}  // namespace ingot::cli
