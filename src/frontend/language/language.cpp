// The language's front end in order: parse the program and its imports, resolve names, elaborate to a fixed
// point, and verify.
#include "frontend/language/language.hpp"

#include <ranges>

#include "frontend/language/host.hpp"
#include "frontend/language/syntax/stages.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/registry.hpp"
#include "support/file.hpp"
#include "transform/passes.hpp"

namespace ingot::language {
namespace {

constexpr std::string_view prelude_text =
#include "prelude.graph.inc"
    ;

/// Distinguishes the language from printed Graph IR by the first word after the header, which both share.
bool is_language(std::string_view text, std::string_view file_name) {
  graph::Lexer lexer(text, file_name);
  if (!lexer.accept("ingot")) return false;
  lexer.take();
  if (lexer.accept("weights")) lexer.take();
  return !lexer.at("function") && !lexer.at("data");
}

/// Like `is_language`, but never quotes the text in an error, since an import may be a link to any file.
bool has_language_header(std::string_view text) {
  try {
    return is_language(text, "");
  } catch (const Error&) {
    return false;
  }
}

/// Parses a program and all that it imports, depth first, and owns their texts and syntax trees.
class Loader {
 public:
  Loader(const Host& host, Budget& budget) : host_(host), budget_(budget) {
    modules_.push_back(parse(sources_.emplace_back(SourceFile{"<prelude>", prelude_text, true}), budget_));
  }

  Module& load(const std::string& name, std::string_view text) {
    const auto level = budget_.descend();
    const SourceFile& source =
        sources_.emplace_back(SourceFile{name, text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)});
    loaded_[name] = nullptr;
    std::unique_ptr<Module> module = parse(source, budget_);
    for (Import& import : module->imports)
      import.module = locating(import.place, [&] { return load_import(import.name); });
    return *(loaded_[name] = modules_.emplace_back(std::move(module)).get());
  }

  /// Returns the prelude, and then each module after those that it imports.
  std::vector<Module*> modules() const {
    return mapped(modules_, [](const auto& module) { return module.get(); });
  }

 private:
  const Module* load_import(const std::string& name) {
    constexpr std::size_t most_files = 64;
    if (!host_.import) fail("text that imports a file must be read from its own file");
    const auto [known, is_new] = files_.try_emplace(name);
    if (is_new) known->second = host_.import(name);
    const ImportedFile& file = known->second;
    if (const auto found = loaded_.find(file.name); found != loaded_.end()) {
      if (found->second == nullptr) fail("the imports of {} form a cycle", quote(name));
      return found->second;
    }
    if (files_.size() > most_files) fail("a program may import at most {} files", most_files);
    const Module& module = load(file.name, file.text);
    if (module.weights_file) fail("an imported file cannot name a weights file, as {} does", quote(name));
    return &module;
  }

  const Host& host_;
  Budget& budget_;
  std::map<std::string, ImportedFile> files_;
  std::deque<SourceFile> sources_;
  std::vector<std::unique_ptr<Module>> modules_;
  /// The module of each file's name, which is null while its imports are being loaded.
  std::map<std::string, Module*> loaded_;
};

/// Returns the program's `main`, or else the last one that it imports.
const Function& find_main(const std::vector<Module*>& modules) {
  for (const Module* module : std::views::reverse(modules)) {
    for (const Function* function : module->definitions.functions) {
      if (function->binder.name == "main") return *function;
    }
  }
  fail_at(modules.back()->end, "there is no fn main");
}

graph::Function elaborate(Session& session, const Function& entry) {
  while (true) {
    if (auto function = Elaborator(session).run(entry)) return std::move(*function);
  }
}

void check_uncalled(Session& session) {
  std::vector<const Function*> uncalled;
  for (const Function* function : session.program().definitions.functions) {
    if (!session.entered.contains(function)) uncalled.push_back(function);
  }
  for (bool has_converged = uncalled.empty(); !has_converged;)
    has_converged = Elaborator(session).check(uncalled);
}

graph::Program read_either_form(std::string_view text, std::string_view file_name, const Host& host) {
  if (!is_language(text, file_name))
    return graph::parse(text, file_name, ops::all_operators(), host.load_weight);
  graph::Program program;
  program.functions.push_back(read_hosted(text, file_name, host));
  return program;
}

}  // namespace

graph::Function read_hosted(std::string_view text, std::string_view file_name, const Host& host) {
  Budget budget;
  Loader loader(host, budget);
  loader.load(std::string(file_name), text);
  const std::vector<Module*> modules = loader.modules();
  resolve(modules, [&](const std::string& name) { return is_builtin(host, name); }, budget);

  const Function& main = find_main(modules);
  Session session{budget, modules, host};
  return locating(main.binder.place, [&] {
    graph::Function function = elaborate(session, main);
    // Checking uncalled functions would run the host's built-ins, and mark settings and weights as read.
    if (host.functions.empty()) check_uncalled(session);
    passes::eliminate_dead_code(function);
    if (const auto fault = find_violation(function)) throw Error(fault->message);
    return function;
  });
}

std::filesystem::path find_beside(const std::filesystem::path& text, std::string_view what,
                                  const std::string& name) {
  if (std::ranges::any_of(name, [](unsigned char letter) { return letter == '/' || letter < ' '; }))
    fail("the {} {} must be a plain name, of a file beside the text", what, quote(name));
  const std::filesystem::path beside_target = follow_links(text).parent_path() / name;
  std::error_code unreachable;
  return std::filesystem::exists(beside_target, unreachable) ? beside_target : text.parent_path() / name;
}

ImportedFile import_beside(const std::filesystem::path& program, const std::string& name) {
  if (!name.ends_with(".graph")) fail("the import {} must end in .graph", quote(name));
  const std::filesystem::path path = find_beside(program, "import", name);
  ImportedFile file{path.string(), std::string(read_file(path).text())};
  if (!has_language_header(file.text)) fail("the import {} is not a program in the language", quote(name));
  return file;
}

graph::Program read_with_imports(std::string_view text, const std::filesystem::path& path,
                                 const graph::WeightLoader& load_weight) {
  return read_either_form(text, path.string(), {load_weight, std::bind_front(import_beside, path)});
}

graph::Program read(std::string_view text, std::string_view file_name,
                    const graph::WeightLoader& load_weight) {
  return read_either_form(text, file_name, {load_weight});
}

}  // namespace ingot::language
