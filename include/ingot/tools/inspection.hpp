// Looks inside a compile without running the model, as `ingot show` does.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ingot/model.hpp"
#include "ingot/tools/stage.hpp"

namespace ingot::inline v1 {

/// Returns the inputs of a program, with the shapes and dims that the options fix. Variables are among them.
std::vector<Port> inputs_of(const Program& program, const Options& options = {});

/// What a compiled model consists of.
struct Summary {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> variables;
  /// The object that `ingot show --json` prints (docs/reference/command-line.md), with the target, the
  /// kernels, the sizes of the weights and the workspace, and any variants or parts.
  std::string json;
};

/// Returns the summary that the compiled program would have. For one target, this stops before it generates
/// code, so it is quick and needs no device or device compiler.
Summary summarize(const Program& program, const Options& options = {});
/// Returns the summary of a `.ingot` file. This loads no code, so the file may be for any machine.
Summary summarize_file(const std::filesystem::path& path, std::optional<std::int64_t> threads = std::nullopt);

/// Only Graph IR can be printed as `dot`, for Graphviz.
enum class Notation : std::uint8_t { text, dot };

/// Compiles a program as far as `stage`, and returns its IR without the elements of large constants.
std::string print_stage(const Program& program, Stage stage, const Options& options = {},
                        Notation notation = Notation::text);

/// Runs only these Graph IR passes of the target, in the order given, and returns the graph likewise.
std::string print_after_passes(const Program& program, const std::vector<std::string>& passes,
                               const Options& options = {}, Notation notation = Notation::text);

}  // namespace ingot::inline v1
