// Reads a program on behalf of a *host*: the code that embeds the language, and supplies what lies outside
// the program's own text.
#pragma once

#include <filesystem>

#include "frontend/language/arguments.hpp"

namespace ingot::language {

/// A file that a program imports.
struct ImportedFile {
  /// The name in error messages. Imports that give the same name share one module.
  std::string name;
  std::string text;
};

struct Host {
  graph::WeightLoader load_weight{};
  /// Finds the file of `import "name"`, or throws. If this is empty, a program can import nothing.
  std::function<ImportedFile(const std::string& name)> import{};
  /// More built-in functions, which take the place of the language's own. Each round of elaboration calls
  /// them again.
  Builtins functions{};
  /// If there are any, these are the function's first inputs and the arguments of `main`, which then needs no
  /// annotations. The host's functions may add more, by `Elaborator::input`.
  std::vector<std::pair<std::string, TensorType>> inputs{};
};

/// Reads a text that is in the language. Returns and throws as `read` does.
graph::Function read_hosted(std::string_view text, std::string_view file_name, const Host& host);

/// Returns the path of a file that a text names, which must lie in the text's folder. `what` is its role, for
/// errors. If `text` is a symbolic link, this looks first beside the link's target, where saving puts the
/// weights, and then beside the link, as a store that links each file to a blob needs.
std::filesystem::path find_beside(const std::filesystem::path& text, std::string_view what,
                                  const std::string& name);

/// Reads a file that the program at `program` imports. It must be a `.graph` file in the same folder.
ImportedFile import_beside(const std::filesystem::path& program, const std::string& name);

/// Like `read`, for the text of the file at `path`, which may import others.
graph::Program read_with_imports(std::string_view text, const std::filesystem::path& path,
                                 const graph::WeightLoader& load_weight);

}  // namespace ingot::language
