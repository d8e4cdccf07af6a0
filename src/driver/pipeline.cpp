#include "driver/pipeline.hpp"

#include "cpu/schedules.hpp"
#include "driver/code_generator.hpp"
#include "driver/module_writer.hpp"
#include "graph/verifier.hpp"
#include "instr/passes.hpp"
#include "passes/passes.hpp"

namespace ingot::driver {
namespace {

template <class Ir>
struct Pass {
  std::string_view name;
  std::function<void(Ir&)> run;
  bool is_optional = true;
};

struct Pipeline {
  std::vector<Pass<graph::Function>> optimization;
  std::vector<Pass<graph::Function>> fusion;
  std::vector<Pass<instr::Program>> memory;
};

Pipeline pipeline_for(const cpu::Target& target) {
  constexpr bool required = false;
  return {
      .optimization =
          {
              {"dead-code", passes::eliminate_dead_code},
              {"fold-constants", passes::fold_constants},
              {"common-code", passes::eliminate_common_code},
              {"lower", passes::lower_composites, required},
              {"fold-constants", passes::fold_constants},
              {"layout", passes::sink_transposes},
              {"simplify", passes::simplify},
              {"fold-scales", passes::fold_scales},
              {"split-reductions", passes::split_reductions},
              {"pack", [&](graph::Function& function) { cpu::pack_contractions(function, target); }},
              {"fold-constants", passes::fold_constants},
              {"simplify", passes::simplify},
              {"common-code", passes::eliminate_common_code},
          },
      .fusion =
          {
              {"fuse", passes::fuse},
              {"outline", passes::outline_rest, required},
          },
      .memory =
          {
              {"order", instr::order_for_least_memory},
              {"elide-copies", instr::elide_copies},
              {"in-place", instr::compute_in_place},
              {"place", instr::place_buffers, required},
          },
  };
}

/// One program on its way through the pipeline.
class Compilation {
 public:
  Compilation(const graph::Program& program, const Options& options, cpu::Target target)
      : options_(options),
        target_(std::move(target)),
        pipeline_(pipeline_for(target_)),
        generator_(target_, options),
        function_(specialize(program, options)) {
    check_disabled();
  }

  graph::Function& transform(Stage stage) {
    if (stage >= Stage::optimized) run(pipeline_.optimization, function_, "optimizing");
    if (stage >= Stage::fused) run(pipeline_.fusion, function_, "fusing");
    return function_;
  }

  instr::Program lower() {
    transform(Stage::fused);
    report("scheduling");
    instr::Program program =
        instr::lower(function_, [&](const graph::Node& fused) { return generator_.add_kernel(fused); });
    run(pipeline_.memory, program, "planning memory");
    generator_.add_entry(program);
    return program;
  }

  const CodeGenerator& generator() const { return generator_; }

  runtime::Image compile() {
    const instr::Program program = lower();
    const std::string code = cpu::link(generator_.emit(cpu::Format::object));
    report("packing weights");
    return write_module(function_, program, generator_, target_, code);
  }

 private:
  void report(std::string_view step) const {
    if (options_.progress) options_.progress(step, 0, 0);
  }

  void check_disabled() const {
    std::vector<std::string> optional;
    const auto collect = [&](const auto& passes) {
      for (const auto& pass : passes) {
        if (pass.is_optional && !contains(optional, pass.name)) optional.emplace_back(pass.name);
      }
    };
    collect(pipeline_.optimization);
    collect(pipeline_.fusion);
    collect(pipeline_.memory);
    for (const std::string& name : options_.disabled) {
      if (!contains(optional, name))
        fail("no pass {} can be disabled; these can: {}", quote(name), join(optional));
    }
  }

  template <class Ir>
  void run(const std::vector<Pass<Ir>>& passes, Ir& ir, std::string_view step) const {
    report(step);
    for (const Pass<Ir>& pass : passes) {
      if (options_.disabled.contains(std::string(pass.name))) continue;
      try {
        pass.run(ir);
        if (options_.verify) verify(ir);
      } catch (const InternalError& error) {
        throw InternalError(fmt::format("in the pass {}: {}", pass.name, error.what()));
      }
    }
  }

  const Options& options_;
  cpu::Target target_;
  Pipeline pipeline_;
  CodeGenerator generator_;
  graph::Function function_;
};

}  // namespace

runtime::Image compile(const graph::Program& program, const Options& options, const cpu::Target& target) {
  return Compilation(program, options, target).compile();
}

runtime::Image compile(const graph::Program& program, const Options& options) {
  return compile(program, options, cpu::target_named(options.target));
}

graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options) {
  if (stage == Stage::graph) return specialize(program, options);
  return std::move(Compilation(program, options, cpu::target_named(options.target)).transform(stage));
}

std::string code_at(Stage stage, const graph::Program& program, const Options& options) {
  Compilation compilation(program, options, cpu::target_named(options.target));
  const instr::Program lowered = compilation.lower();
  const CodeGenerator& generator = compilation.generator();
  if (stage == Stage::instr) return to_string(lowered);
  if (stage != Stage::kernel)
    return join(generator.emit(stage == Stage::llvm ? cpu::Format::llvm : cpu::Format::assembly), "\n");
  return join(mapped(generator.routines(),
                     [](const cpu::Routine& routine) { return routine.name + to_string(routine.function); }),
              "\n");
}

}  // namespace ingot::driver
