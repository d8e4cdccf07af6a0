// The driver's entry points, which take Graph IR to a module, a stand-alone library or the text of a stage.
#pragma once

#include "backend/standalone/library.hpp"
#include "driver/targets/target.hpp"
#include "runtime/module/image.hpp"

namespace ingot::driver {

/// Everything that is done to a function for one target. It is plain data, so that the profiler and the tests
/// can add passes to it or replace its schedules.
struct Pipeline {
  Pipeline(std::shared_ptr<const Target> target, const Options& options);
  /// Resolves the target. Throws if the options disable a pass that is required, or that the target lacks.
  explicit Pipeline(const Options& options);

  /// Runs the phases that come before fusion, and then the others unless the stage is `optimized`.
  void transform(graph::Function& function, Stage stage, const Options& options) const;

  std::shared_ptr<const Target> target;
  std::vector<Phase> phases;
  std::function<loops::Kernel(const loops::Group&)> schedule;
  /// Whether groups of one form are scheduled only once. The autotuner needs to see each group's choices.
  bool reuses_schedules = true;
  std::vector<InstrPass> memory;
};

// A program with a general version (`graph::general_name`) is compiled twice. `Options::disable` may name
// either of these steps to get one version.
/// Without this step, the general version takes the entry point's place.
inline constexpr const char* share_dims_step = "share-dims";
/// Without this step, the calls that need the general version are refused.
inline constexpr const char* general_version_step = "general-version";

// specialization.cpp

/// Returns a copy of the program's entry point in which the shapes and dims of `options` are fixed. The
/// functions below start from such a copy.
graph::Function specialize(const graph::Program& program, const Options& options);
/// Returns a copy of the program's general version, with the dims fixed that are fixed in `entry`, which
/// `specialize` returned. Returns nothing if there is no call that only it could serve.
std::optional<graph::Function> specialize_general(const graph::Program& program, const graph::Function& entry,
                                                  const Options& options);

// compile.cpp

runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline);
/// Compiles the entry point and its general version into one image.
runtime::Image compile(const graph::Program& program, const Options& options, const Pipeline& pipeline);
inline runtime::Image compile(const graph::Program& program, const Options& options) {
  return compile(program, options, Pipeline(options));
}

std::vector<standalone::File> compile_library(const graph::Program& program, Options options,
                                              const standalone::Settings& settings);

// stages.cpp

/// Returns the entry point at the stage `graph`, `optimized` or `fused`.
graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options);
/// Returns the text of a later stage.
std::string code_at(Stage stage, const graph::Program& program, const Options& options);
/// Returns the entry point after these Graph IR passes alone, in the order given.
graph::Function graph_after(std::span<const std::string> pass_names, const graph::Program& program,
                            const Options& options);

}  // namespace ingot::driver
