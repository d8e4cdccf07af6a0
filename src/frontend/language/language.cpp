// The language's front end in order: parse, resolve names, elaborate to a fixed point, and verify.
#include "frontend/language/language.hpp"

#include "frontend/language/elaborator.hpp"
#include "frontend/language/syntax/stages.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/registry.hpp"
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

graph::Function elaborate(Session& session, const Function& entry) {
  while (true) {
    if (auto function = Elaborator(session).run(entry)) return std::move(*function);
  }
}

void check_uncalled(Session& session) {
  std::vector<const Function*> uncalled;
  for (const Function* function : session.program.definitions.functions) {
    if (!session.entered.contains(function)) uncalled.push_back(function);
  }
  for (bool has_converged = uncalled.empty(); !has_converged;)
    has_converged = Elaborator(session).check(uncalled);
}

}  // namespace

graph::Program read(std::string_view text, std::string_view file_name,
                    const graph::WeightLoader& load_weight) {
  if (!is_language(text, file_name)) return graph::parse(text, file_name, ops::all_operators(), load_weight);

  Budget budget;
  const SourceFile prelude_source{"<prelude>", prelude_text, true};
  const SourceFile source{std::string(file_name), text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)};
  const auto prelude = parse(prelude_source, budget);
  const auto module = parse(source, budget);
  resolve(*prelude, *module, is_builtin, budget);

  const std::vector<Function*>& functions = module->definitions.functions;
  const auto main =
      std::ranges::find(functions, "main", [](const Function* function) { return function->binder.name; });
  if (main == functions.end()) fail_at(module->end, "there is no fn main");
  Session session{budget, *prelude, *module, load_weight};
  graph::Program program;
  locating((*main)->binder.place, [&] {
    graph::Function& function = program.functions.emplace_back(elaborate(session, **main));
    check_uncalled(session);
    passes::eliminate_dead_code(function);
    if (const auto fault = find_violation(function)) throw Error(fault->message);
  });
  return program;
}

}  // namespace ingot::language
