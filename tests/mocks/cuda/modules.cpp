// Loading a module compiles its source for the host, against builtins.hpp.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <string>
#include <vector>

#include "machine.hpp"

using namespace emulator;

namespace {

struct Module {
  std::string source;
  void* library;
  std::map<std::string, Function> functions;
};

/// `op.type {%1, %0}, [%2]` and its operands become `ptx::op_type(second, first, third);`.
std::string as_call(std::string name, const std::string& places, const std::string& constraints) {
  std::ranges::replace(name, '.', '_');
  const std::regex operand(R"x("[=+]?\w"\(([\w.]+)\))x");
  const std::vector<std::string> operands(
      std::sregex_token_iterator(constraints.begin(), constraints.end(), operand, 1), {});
  std::string arguments;
  const std::regex place(R"(%?\d+)");
  for (std::sregex_token_iterator each(places.begin(), places.end(), place), end; each != end; ++each) {
    const std::string text = *each;
    arguments += arguments.empty() ? "" : ", ";
    arguments += text.starts_with('%') ? operands.at(std::stoul(text.substr(1))) : text;
  }
  return "ptx::" + name + "(" + arguments + ");";
}

std::string without_assembly(const std::string& source) {
  const std::regex statement(R"x( asm(?: volatile)?\("([\w.]+)([^"]*)"([^;]*);)x");
  std::string result;
  std::size_t done = 0;
  for (std::size_t next = 0; (next = source.find(" asm", done)) != std::string::npos;) {
    std::smatch parts;
    if (!std::regex_search(source.begin() + static_cast<std::ptrdiff_t>(next), source.end(), parts,
                           statement))
      break;
    result += source.substr(done, next + 1 - done) + as_call(parts[1], parts[2], parts[3]);
    done = next + parts.length();
  }
  return result + source.substr(done);
}

void* compile(const std::string& source) {
  static int count = 0;
  const std::string name = "ingot-emulator-" + std::to_string(getpid()) + "-" + std::to_string(count++);
  const std::string file = std::filesystem::temp_directory_path() / name;
  std::ofstream(file) << without_assembly(source);
  Dl_info emulator{};
  dladdr(&machine(), &emulator);
  const std::string command = HOST_COMPILER
                              " -O1 -w -fPIC -shared -march=native -ffp-contract=off -fno-strict-aliasing" +
                              (" -DKERNELS -o '" + file + ".so' -include '" BUILTINS "' -x c++ '") + file +
                              "' -x none '" + emulator.dli_fname + "'";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  void* const library = status == 0 ? dlopen((file + ".so").c_str(), RTLD_NOW) : nullptr;
  std::filesystem::remove(file);
  std::filesystem::remove(file + ".so");
  return library;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cuModuleLoadData(Module** module, const char* image) {
  return in_context([&]() -> int {
    void* const library = compile(image);
    return library != nullptr ? give(module, new Module{image, library, {}}) : invalid_image;
  });
}

int cuModuleUnload(Module* module) {
  return in_context([&] {
    dlclose(module->library);
    delete module;
    return success;
  });
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return in_context([&]() -> int {
    const std::size_t start = module->source.find(std::string(" ") + name + "(");
    if (start == std::string::npos) return invalid_value;
    std::size_t arguments = 1;
    for (std::size_t i = start; module->source[i] != ')'; ++i) arguments += module->source[i] == ',' ? 1 : 0;
    return give(function, &(module->functions[name] = {dlsym(module->library, name), arguments}));
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
