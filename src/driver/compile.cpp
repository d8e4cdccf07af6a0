// Compiles a program's entry point and its general version to a module's image, or to a stand-alone library.
#include <deque>

#include "driver/summary.hpp"
#include "driver/targets/native_code.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::driver {
namespace {

/// The entry point, and then its general version if it has one, whose weights extend the entry point's.
using Versions = std::deque<Lowered>;

Versions lower_versions(const graph::Program& program, const Options& options, const Pipeline& pipeline) {
  graph::Function entry = specialize(program, options);
  std::optional<graph::Function> general = specialize_general(program, entry, options);
  Versions versions;
  const Lowered& first = versions.emplace_back(std::move(entry), options, pipeline);
  if (general) {
    const Pipeline second(pipeline.target, for_general_version(options, first.function));
    versions.emplace_back(std::move(*general), options, second, &first);
  }
  return versions;
}

/// Generates a function's code, and returns an image that lacks only its weights.
runtime::ImageWriter start_image(const Lowered& lowered, const Target& target, const Options& options,
                                 std::size_t weight_bytes, std::span<const std::byte> general = {}) {
  const ModuleCode code = target.generate(lowered.routines, options);
  const std::string summary = write_summary(lowered, target, options);
  return {{lowered.signature,
           code.requirements,
           std::as_bytes(std::span(code.shared_object)),
           summary,
           {code.device, code.device_code},
           general},
          weight_bytes};
}

runtime::Image image_of(const Versions& versions, const Target& target, const Options& options) {
  std::optional<runtime::Image> general;
  if (versions.size() > 1) general = start_image(versions.back(), target, options, 0).finish();
  runtime::ImageWriter writer =
      start_image(versions.front(), target, options, versions.back().program.weight_bytes.value(),
                  general ? general->bytes() : std::span<const std::byte>());
  options.report("packing weights");
  for (const Lowered& version : versions) instr::copy_weights(version.program, writer.weights().data());
  return std::move(writer).finish();
}

}  // namespace

runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline) {
  Versions versions;
  versions.emplace_back(std::move(function), options, pipeline);
  return image_of(versions, *pipeline.target, options);
}

runtime::Image compile(const graph::Program& program, const Options& options, const Pipeline& pipeline) {
  return image_of(lower_versions(program, options, pipeline), *pipeline.target, options);
}

std::vector<standalone::File> compile_library(const graph::Program& program, Options options,
                                              const standalone::Settings& settings) {
  options = without_aliasing(options);
  const Pipeline pipeline(options);
  const cpu::Target& processor = pipeline.target->cpu_for("a stand-alone library");
  check(settings, processor);
  const Versions lowered = lower_versions(program, options, pipeline);
  std::vector<standalone::Version> versions;
  for (const Lowered& version : lowered) {
    standalone::Settings own = settings;
    if (!versions.empty()) own.name += "_general";
    versions.push_back(
        {{own, version.signature, version.program, processor}, version.program, version.routines.all()});
  }
  return standalone::make_library(versions, processor, [&](std::span<const cpu::Routine> all) {
    return emit_in_parallel(all, processor, cpu::Format::object, options);
  });
}

}  // namespace ingot::driver
