#include "driver/pipeline.hpp"

#include "backend/cpu/schedules/schedules.hpp"
#include "backend/gpu/schedules.hpp"
#include "driver/code_generator.hpp"
#include "driver/module_writer.hpp"
#include "driver/ports.hpp"
#include "driver/target_list.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/instr/overwriting.hpp"
#include "ir/instr/passes.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/quantization.hpp"
#include "support/stopping.hpp"
#include "transform/fuse/predication.hpp"
#include "transform/passes.hpp"
#include "transform/simplify/evaluation.hpp"
#include "transform/simplify/sequence_loops.hpp"

namespace ingot::driver {

Pipeline pipeline_for(const cpu::Target& target, const std::optional<gpu::Target>& device,
                      std::size_t overwritten) {
  constexpr bool required = false;
  const auto keeps = [=](const graph::Node& composite) {
    return device ? gpu::keeps_whole(composite, *device) : cpu::keeps_whole(composite);
  };
  const auto on_cpu = [&](std::string_view name, const std::function<void(graph::Function&)>& run) {
    return Pass<graph::Function>{name, device ? nullptr : run};
  };
  const DType storage = device ? device->storage() : DType::f32;
  const auto only_if = [](bool is_needed, std::string_view name,
                          const std::function<void(graph::Function&)>& run) {
    return Pass<graph::Function>{name, is_needed ? run : nullptr, required};
  };
  Pipeline pipeline{
      .target = target,
      .device = device,
      .optimization =
          {
              {"append-in-place", passes::append_in_place},
              {"evaluate", passes::evaluate_partially},
              {"dead-code", passes::eliminate_dead_code},
              {"fold-constants", passes::fold_constants},
              {"simplify", passes::simplify_algebra},
              {"common-code", passes::eliminate_common_code},
              {"hoist-sequences", passes::hoist_sequences},
              {"recognize", passes::recognize_composites},
              on_cpu("realize", passes::realize),
              on_cpu("decode-weights", [=](graph::Function& function) { cpu::pack_codes(function, target); }),
              {"lower", [=](graph::Function& function) { passes::lower_composites(function, keeps); },
               required},
              {"fold-constants", passes::fold_constants},
              only_if(device ? device->precision != gpu::Precision::f32 : target.allows_bf16,
                      "outer-products", passes::multiply_outer_products),
              {"layout", passes::sink_transposes},
              {"simplify", passes::simplify},
              on_cpu("merge-rescales", passes::merge_rescales),
              {"fold-scales", passes::fold_scales},
              {"common-code", passes::eliminate_common_code},
              {"merge-products", passes::merge_products},
              {"split-reductions", passes::split_reductions},
              on_cpu("winograd",
                     [=](graph::Function& function) {
                       // It spends code, weights and scratch memory to save products.
                       if (!target.is_microcontroller()) cpu::choose_winograd(function, target);
                     }),
              only_if(!device && target.allows_bf16, "bf16",
                      [=](graph::Function& function) { cpu::multiply_in_bf16(function, target); }),
              on_cpu("pack", [=](graph::Function& function) { cpu::pack_contractions(function, target); }),
              {"fold-constants", passes::fold_constants},
              {"simplify", passes::simplify},
              {"common-code", passes::eliminate_common_code},
              on_cpu("predicate", passes::predicate),
          },
      .fusion =
          {
              {"concat-in-place", passes::assemble_concats},
              {"fuse", passes::fuse},
              on_cpu("chain", [=](graph::Function& function) { cpu::chain_kernels(function, target); }),
              {"outline", passes::outline_rest, required},
              {"copy-parts", passes::copy_stray_parts, required},
              {"slice-in-place", passes::slice_in_place},
              only_if(storage != DType::f32, "narrow",
                      [=](graph::Function& function) { passes::narrow_operands(function, storage); }),
          },
      .schedule =
          [=](const loops::Group& group) {
            return device ? gpu::schedule(group, *device) : cpu::schedule(group, target);
          },
      .memory =
          {
              {"order", instr::order_for_least_memory},
              {"elide-copies", instr::elide_copies},
              {"overwrite", [=](instr::Program& program) { instr::allow_overwriting(program, overwritten); },
               required},
              {"in-place", instr::compute_in_place},
              {"place", instr::place_buffers, required},
              {"release", instr::release_after_last_use, required},
          },
  };
  for (auto* passes : {&pipeline.optimization, &pipeline.fusion})
    std::erase_if(*passes, [](const Pass<graph::Function>& pass) { return !pass.run; });
  return pipeline;
}

cpu::Target target_of(const Options& options) {
  if (is_target_list(options.target))
    fail("this needs one target, and {} is a list; only a .ingot module holds several",
         quote(options.target));
  if (device_of(options)) return cpu::target_named("x86-64-v2");
  cpu::Target target = cpu::target_named(options.target);
  target.allows_bf16 = options.precision == "bf16";
  if (target.allows_bf16 && !cpu::has_dot(target, DType::bf16, DType::bf16)) {
    fail("precision bf16 needs a processor with {}, which the target {} lacks",
         target.architecture == cpu::Architecture::aarch64 ? "bf16" : "avx512bf16", target.name);
  }
  if (Answers answers = options.records.answers_for(target); !answers.empty())
    target.advisor = std::bind_front(choose, std::move(answers));
  return target;
}

std::vector<Pass<graph::Function>> passes_before_cut(bool realizes, const Keeps& keeps) {
  // A weight's codes stay as they are, for whichever back end gets them to decode in its own way.
  const auto stays = [=](const graph::Node& composite) {
    const graph::Node* codes = composite.operand(0)->producer();
    return keeps(composite) || (composite.as<ops::Dequantize>() != nullptr && codes != nullptr &&
                                codes->as<ops::Constant>() != nullptr);
  };
  std::vector<Pass<graph::Function>> passes{
      {"evaluate", passes::evaluate_partially},
      {"dead-code", passes::eliminate_dead_code},
      {"fold-constants", passes::fold_constants},
      {"simplify", passes::simplify_algebra},
      {"common-code", passes::eliminate_common_code},
      {"hoist-sequences", passes::hoist_sequences},
      {"recognize", passes::recognize_composites},
      {"realize", realizes ? passes::realize : nullptr},
      {"lower", [=](graph::Function& function) { passes::lower_composites(function, stays); }, false},
      {"fold-constants", passes::fold_constants},
      {"layout", passes::sink_transposes},
      {"simplify", passes::simplify},
      {"merge-rescales", realizes ? passes::merge_rescales : nullptr},
      {"fold-scales", passes::fold_scales},
      {"common-code", passes::eliminate_common_code},
  };
  std::erase_if(passes, [](const Pass<graph::Function>& pass) { return !pass.run; });
  return passes;
}

std::vector<std::string> optional_passes(const Pipeline& pipeline) {
  std::vector<std::string> optional;
  const auto collect = [&](const auto& passes) {
    for (const auto& pass : passes) {
      if (pass.is_optional && !contains(optional, pass.name)) optional.emplace_back(pass.name);
    }
  };
  collect(pipeline.optimization);
  collect(pipeline.fusion);
  collect(pipeline.memory);
  return optional;
}

void check_disabled(const Pipeline& pipeline, const Options& options) {
  const std::vector<std::string> optional = optional_passes(pipeline);
  for (const std::string& name : options.disabled) {
    if (!contains(optional, name))
      fail("no pass {} can be disabled; these can: {}", quote(name), join(optional));
  }
}

namespace {

template <class Ir>
void run(std::span<const Pass<Ir>> passes, Ir& ir, const Options& options) {
  for (const Pass<Ir>& pass : passes) {
    if (options.disabled.contains(std::string(pass.name))) continue;
    check_stop();
    try {
      pass.run(ir);
      if (options.verify) verify(ir);
    } catch (const InternalError& error) {
      throw InternalError(fmt::format("in the pass {}: {}", pass.name, error.what()));
    }
  }
}

void refuse_objects(const graph::Function& function, const gpu::Target& device) {
  for_each_block(*function.body, [&](const graph::Block& block) {
    std::vector<graph::Value*> values = block.arguments();
    for (const graph::Node& node : block.nodes()) values = joined(std::move(values), node.results());
    for (const graph::Value* value : values) {
      if (value->type().is_tensor()) continue;
      fail(
          "the target {} runs only programs of tensors, and this one has a value of type {} at run time{}; "
          "compile it for a CPU",
          device.name, value->type(),
          value->producer() != nullptr ? graph::describe(value->producer()->origins) : "");
    }
  });
}

/// One function on its way through the pipeline.
class Compilation {
 public:
  Compilation(graph::Function function, const Options& options, Pipeline pipeline)
      : options_(options),
        pipeline_(std::move(pipeline)),
        generator_(pipeline_, options),
        function_(std::move(function)),
        ports_(function_) {}

  graph::Function& transform(Stage stage) {
    if (stage >= Stage::optimized) run_step(pipeline_.optimization, function_, "optimizing");
    if (stage >= Stage::fused) run_step(pipeline_.fusion, function_, "fusing");
    return function_;
  }

  instr::Program lower() {
    transform(Stage::fused);
    if (pipeline_.device) refuse_objects(function_, *pipeline_.device);
    report("scheduling");
    instr::Program program =
        instr::lower(function_, [&](const graph::Node& fused, std::vector<ops::StridedView> layouts) {
          return generator_.add_kernel(function_, fused, std::move(layouts));
        });
    program.is_on_device = pipeline_.device.has_value();
    program.symbols = ports_.call_dims(function_);
    run_step(pipeline_.memory, program, "planning memory");
    generator_.add_entry(program);
    return program;
  }

  const CodeGenerator& generator() const { return generator_; }

  runtime::Image compile() {
    if (!has_runtime(pipeline_.target))
      fail(
          "the target {} has no runtime to load a module; make a stand-alone library, with compile --emit "
          "static",
          pipeline_.target.name);
    const instr::Program program = lower();
    const std::string code = cpu::link(generator_.emit(cpu::Format::object), pipeline_.target, "model.so");
    report("packing weights");
    return write_module(ports_.signature(function_), function_, program, generator_, pipeline_, options_,
                        code);
  }

  runtime::Image describe() {
    const instr::Program program = lower();
    return write_module(ports_.signature(function_), function_, program, generator_, pipeline_, options_, "");
  }

  std::vector<standalone::File> compile_library(const standalone::Settings& settings) {
    const instr::Program program = lower();
    return standalone::make_library({settings, ports_.signature(function_), program, pipeline_.target},
                                    program, generator_.routines(), pipeline_.target,
                                    [&](std::span<const cpu::Routine> routines) {
                                      return generator_.emit(routines, cpu::Format::object);
                                    });
  }

 private:
  void report(std::string_view step) const {
    if (options_.progress) options_.progress(step, 0, 0);
  }

  template <class Ir>
  void run_step(const std::vector<Pass<Ir>>& passes, Ir& ir, std::string_view step) const {
    report(step);
    run<Ir>(passes, ir, options_);
  }

  const Options& options_;
  Pipeline pipeline_;
  CodeGenerator generator_;
  graph::Function function_;
  Ports ports_;
};

Compilation begin(const graph::Program& program, const Options& options, const cpu::Target& target) {
  Pipeline pipeline = pipeline_for(target, device_of(options), options.overwritten);
  check_disabled(pipeline, options);
  return {specialize(program, options), options, std::move(pipeline)};
}

}  // namespace

void run_passes(std::span<const Pass<graph::Function>> passes, graph::Function& function,
                const Options& options) {
  run(passes, function, options);
}

runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline) {
  return Compilation(std::move(function), options, pipeline).compile();
}

runtime::Image compile(const graph::Program& program, const Options& options, const cpu::Target& target) {
  return begin(program, options, target).compile();
}

runtime::Image image_without_code(const graph::Program& program, const Options& options) {
  return begin(program, options, target_of(options)).describe();
}

std::vector<standalone::File> compile_library(const graph::Program& program, Options options,
                                              const standalone::Settings& settings) {
  if (options.target == "interpreter" || device_of(options))
    fail("a stand-alone library is for a CPU target, and {} is none", options.target);
  const cpu::Target target = target_of(options);
  check(settings, target);
  options.disabled.insert("append-in-place");  // a library's outputs never share its inputs' memory
  return begin(program, options, target).compile_library(settings);
}

graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options) {
  const bool is_interpreted = stage == Stage::graph && options.target == "interpreter";
  if (is_interpreted && options.precision == "bf16")
    fail("the interpreter has no precision bf16; choose a CPU or a GPU");
  return std::move(begin(program, options, is_interpreted ? cpu::target_named("cpu") : target_of(options))
                       .transform(stage));
}

std::string code_at(Stage stage, const graph::Program& program, const Options& options) {
  if (stage == Stage::source && !device_of(options))
    fail("only a GPU target has source; for a CPU, see the stages kernel, llvm and asm");
  Compilation compilation = begin(program, options, target_of(options));
  const instr::Program lowered = compilation.lower();
  const CodeGenerator& generator = compilation.generator();
  if (stage == Stage::instr) return to_string(lowered);
  if (stage == Stage::source) return generator.device_source();
  if (stage != Stage::kernel)
    return join(generator.emit(stage == Stage::llvm ? cpu::Format::llvm : cpu::Format::assembly), "\n");
  return join(mapped(generator.routines(),
                     [](const cpu::Routine& routine) { return routine.name + to_string(routine.function); }),
              "\n");
}

}  // namespace ingot::driver
