#include "driver/targets/gpu_target.hpp"

#include "backend/gpu/device_code.hpp"
#include "backend/gpu/schedules.hpp"
#include "backend/gpu/source.hpp"
#include "driver/targets/native_code.hpp"
#include "driver/targets/throughput.hpp"
#include "transform/passes.hpp"
#include "transform/quantize/activation_rounding.hpp"

namespace ingot::driver {
namespace {

/// The entry point only launches kernels, so it is compiled for the oldest processor that Ingot supports.
cpu::Target launching_processor() { return cpu::target_named("x86-64-v2"); }

}  // namespace

std::vector<const void*> GpuTarget::compiler_libraries() const { return {gpu::device_compiler(device_)}; }

const cpu::Target& GpuTarget::cpu_for(std::string_view purpose) const {
  fail("{} takes only CPU targets, and not {}", purpose, name());
}

// A GPU omits the pass `predicate`, which turns selects into branches, because reading a flag on the host
// would wait for the device.
PhaseSettings GpuTarget::phase_settings() const {
  PhaseSettings settings{
      .keeps_whole =
          [device = device_](const graph::Node& composite) { return gpu::keeps_whole(composite, device); },
      .rounds_operands = device_.precision != Precision::f32,
      // A launch costs microseconds, so a kernel takes as many parts as its parameters have room for.
      .widest_concat = 120};
  settings.extensions[PhaseName::recognize] = {
      {"block-products", std::bind_front(passes::form_block_products, false)}};
  // Narrowing works on whole kernels, so that fusion makes the same decisions at every precision.
  if (const DType storage = device_.storage(); storage != DType::f32) {
    settings.extensions[PhaseName::outline] = {
        {"narrow", [=](graph::Function& function) { passes::narrow_operands(function, storage); },
         Need::required}};
  }
  return settings;
}

void GpuTarget::check_supported(const graph::Function& function) const {
  for_each_block(*function.body, [&](const graph::Block& block) {
    std::vector<graph::Value*> values = block.arguments();
    for (const graph::Node& node : block.nodes()) values = joined(std::move(values), node.results());
    for (const graph::Value* value : values) {
      if (value->type().is_tensor()) continue;
      fail(
          "the target {} runs only programs of tensors, and this one has a value of type {} at run time{}; "
          "compile it for a CPU",
          name(), value->type(),
          value->producer() != nullptr ? graph::describe(value->producer()->origins) : "");
    }
  });
}

loops::Kernel GpuTarget::schedule(const loops::Group& group) const { return gpu::schedule(group, device_); }

void GpuTarget::configure(instr::KernelVariant& variant, const loops::Group& group,
                          const loops::Kernel& kernel, KernelSink add_helper) const {
  variant.workers = gpu::count_workers(kernel);
  variant.contraction = gpu::describe_contraction(group, kernel, device_, add_helper);
}

double GpuTarget::seconds(const graph::Node& node) const {
  const double flops = device_.has_warps() ? 10e12 : 1e12;
  // Integer contractions have no schedule of their own, and so are slow.
  const bool is_integer = node.as<ops::Contraction>() != nullptr && !is_float(node.result()->dtype());
  const Throughput throughput{.contraction_operations_per_second = is_integer ? flops / 20 : flops,
                              .other_operations_per_second = flops / 4,
                              .bytes_per_second = flops / 10,
                              .launch_seconds = 5e-6};
  return throughput.seconds(node);
}

double GpuTarget::transfer_seconds(std::int64_t bytes) const {
  return 30e-6 + (static_cast<double>(bytes) / 10e9);
}

std::int64_t GpuTarget::weight_bytes(const graph::Node& node, std::int64_t bytes) const {
  const bool is_narrowed = node.as<ops::Contraction>() != nullptr && node.result()->dtype() == DType::f32;
  return is_narrowed ? bytes * size_of(device_.storage()) / size_of(DType::f32) : bytes;
}

ModuleCode GpuTarget::generate(const Routines& routines, const Options& options) const {
  ModuleCode code = link_module(routines.entry, launching_processor(), options);
  code.device = name();
  code.device_code = gpu::device_code(device_, source_of(routines.kernels));
  return code;
}

std::string GpuTarget::list(const Routines& routines, Stage stage, const Options& options) const {
  if (stage == Stage::source) return source_of(routines.kernels);
  return list_native_code(routines.entry, launching_processor(), stage, options);
}

std::string GpuTarget::source_of(std::span<const cpu::Routine> kernels) const {
  std::string source = gpu::source_prelude(device_);
  for (const cpu::Routine& kernel : kernels) source += "\n" + gpu::to_source(kernel.name, kernel.function);
  if (device_.language == gpu::Target::Language::cuda) source += gpu::cuda_copy_kernel;
  return source;
}

}  // namespace ingot::driver
