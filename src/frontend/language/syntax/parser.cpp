// A recursive-descent parser, with precedence climbing for infix operators, which become calls of built-in
// functions. It uses the lexer of Graph IR text.
#include <array>
#include <ranges>
#include <utility>

#include "frontend/language/syntax/stages.hpp"
#include "ir/graph/parser.hpp"
#include "ir/graph/type_parser.hpp"

namespace ingot::language {
namespace {

using namespace syntax;
using graph::Token;

struct Infix {
  std::string_view mark;
  std::string_view function;
  int precedence;
};

constexpr int comparing = 4;
constexpr int prefixing = 10;
constexpr std::array<Infix, 19> infixes{{
    {":=", "write", 1},
    {"||", "", 2},
    {"&&", "", 3},
    {"==", "equal", comparing},
    {"!=", "not_equal", comparing},
    {"<", "less", comparing},
    {"<=", "less_equal", comparing},
    {">", "greater", comparing},
    {">=", "greater_equal", comparing},
    {"|", "or", 5},
    {"^", "xor", 6},
    {"&", "and", 7},
    {"+", "add", 8},
    {"-", "subtract", 8},
    {"*", "multiply", 9},
    {"/", "divide", 9},
    {"%", "remainder", 9},
    {"@", "matmul", 9},
    {"**", "power", prefixing + 1},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> prefixes{
    {{"-", "negate"}, {"!", "not"}, {"*", "read"}}};

constexpr std::array<std::string_view, 8> keywords{"else", "false", "fn",   "if",
                                                   "let",  "match", "true", "type"};

bool is_capitalized(std::string_view word) { return word.front() >= 'A' && word.front() <= 'Z'; }

class Parser {
 public:
  Parser(const SourceFile& source, Budget& budget)
      : lexer_(source.text, source.name),
        budget_(budget),
        place_{&source, 1, 1},
        counted_(source.text.data()) {}

  std::unique_ptr<Module> parse() && {
    module_->weights_file = graph::parse_header(lexer_);
    while (lexer_.peek().kind != Token::Kind::end) locating(here(), [&] { item(); });
    module_->end = here();
    return std::move(module_);
  }

 private:
  /// Returns the location of the next token.
  Location here() {
    for (; counted_ != lexer_.peek().text.data(); ++counted_) {
      // Columns count characters, so UTF-8 continuation bytes (10xxxxxx) are skipped.
      const bool starts_character = (*counted_ & 0xc0) != 0x80;
      place_.line += *counted_ == '\n' ? 1 : 0;
      place_.column = *counted_ == '\n' ? 1 : place_.column + (starts_character ? 1 : 0);
    }
    return place_;
  }

  bool at_name() const {
    return lexer_.peek().kind == Token::Kind::word && !contains(keywords, lexer_.peek().text);
  }

  Binder binder(std::string_view wanted = "a name") {
    // Only a capitalized name may contain a dot, as `List.map` does. Any other dot is a field access.
    const std::string_view word = lexer_.peek().text;
    if (!at_name() || (!is_capitalized(word) && word.find('.') != std::string_view::npos))
      lexer_.fail_expecting(wanted);
    const Location place = here();
    return {std::string(lexer_.take().text), place};
  }

  /// Parses an optional label, which is a name followed by `mark`. Appends the name, or "", to `earlier`.
  void label(std::string_view mark, Labels& earlier) {
    std::string name;
    if (lexer_.peek_further().text == mark && lexer_.peek().kind != Token::Kind::mark) {
      const Location place = here();
      name = lexer_.take_name();
      if (contains(earlier, name)) fail_at(place, "{} is given twice", spell_name(name));
      lexer_.take();
    }
    earlier.push_back(name);
  }

  template <class Form>
  Expression* make(const Location& place, Form form) {
    return &module_->expressions.emplace_back(Expression{place, std::move(form)});
  }

  void item() {
    if (lexer_.at("fn")) {
      module_->definitions.functions.push_back(function(true));
    } else if (lexer_.at("let")) {
      module_->lets.push_back(let());
    } else if (lexer_.accept("type")) {
      module_->types.push_back(type_declaration());
    } else if (const Location place = here(); lexer_.accept("import")) {
      module_->imports.push_back({lexer_.take_string(), place});
    } else {
      lexer_.fail_expecting("fn, let, type or import");
    }
  }

  std::vector<Binder> generics() {
    std::vector<Binder> binders;
    if (lexer_.accept("<")) lexer_.list(">", [&] { binders.emplace_back(binder()).is_generic = true; });
    return binders;
  }

  TypeDeclaration type_declaration() {
    const Binder name = binder();
    TypeDeclaration declaration{name.name, name.place, generics()};
    if (declaration.generics.empty() && lexer_.accept("=")) {
      declaration.alias = annotation();
      lexer_.expect(";");
      return declaration;
    }
    lexer_.expect("{");
    lexer_.list("}", [&] {
      const Binder constructor = binder("a constructor");
      if (!is_capitalized(constructor.name))
        fail_at(constructor.place, "the name of a constructor starts with a capital");
      Variant& variant = declaration.variants.emplace_back(Variant{constructor.name, constructor.place});
      if (lexer_.accept("(")) lexer_.list(")", [&] { variant.fields.push_back(annotation()); });
    });
    if (declaration.variants.empty()) fail_at(name.place, "{} has no constructor", name.name);
    return declaration;
  }

  Annotation annotation() {
    using enum Annotation::Kind;
    const auto level = budget_.descend();
    Annotation type{.place = here()};
    const auto add_part = [&] { type.parts.push_back(annotation()); };
    if (lexer_.accept("_")) return type;
    if (lexer_.accept("fn")) {
      type.kind = function;
      lexer_.expect("(");
      lexer_.list(")", add_part);
      lexer_.expect("->");
      add_part();
    } else if (lexer_.accept("(")) {
      type.kind = tuple;
      bool has_comma = false;
      lexer_.list(")", [&] {
        label(":", type.labels);
        add_part();
        has_comma |= lexer_.at(",");
      });
      if (!has_comma && type.labels == Labels{""}) return std::move(type.parts.front());
    } else if (type.name = binder("a type").name; lexer_.accept("[")) {
      type.kind = tensor;
      lexer_.list("]", [&] { type.dims.push_back(lexer_.accept("?") ? nullptr : row_item()); });
    } else {
      if (lexer_.accept("<")) lexer_.list(">", add_part);
      const bool is_reference = type.name == "Ref" && type.parts.size() == 1;
      type.kind = is_reference ? reference : dtype_named(type.name) && type.parts.empty() ? tensor : named;
    }
    return type;
  }

  Annotation annotation_after(std::string_view mark) {
    return lexer_.accept(mark) ? annotation() : Annotation();
  }

  Pattern pattern() {
    using enum Pattern::Kind;
    const auto level = budget_.descend();
    Pattern result{.binder = {.place = here()}};
    bool has_comma = false;
    const auto add_part = [&] {
      result.parts.push_back(pattern());
      has_comma |= lexer_.at(",");
    };
    if (lexer_.accept("_")) return result;
    if (lexer_.accept("(")) {
      result.kind = tuple;
      lexer_.list(")", add_part);
      if (result.parts.size() == 1 && !has_comma) return std::move(result.parts.front());
    } else if (lexer_.at("true") || lexer_.at("false")) {
      result.kind = boolean;
      result.number = graph::parse_boolean(lexer_) ? 1 : 0;
    } else if (lexer_.at("-") || lexer_.peek().kind == Token::Kind::number) {
      result.kind = integer;
      result.number = graph::parse_number<std::int64_t>(lexer_);
    } else {
      result.binder = binder("a pattern");
      result.kind = is_capitalized(result.binder.name) ? constructor : name;
      if (result.kind == constructor && lexer_.accept("(")) lexer_.list(")", add_part);
    }
    return result;
  }

  /// Parses an irrefutable pattern. A capitalized name in it is an ordinary name, as in `let W = ...`.
  Pattern binding() {
    Pattern result = pattern();
    for (std::vector pending{&result}; !pending.empty();) {
      Pattern& next = *pending.back();
      pending.pop_back();
      if (next.kind == Pattern::Kind::constructor && next.parts.empty()) next.kind = Pattern::Kind::name;
      if (next.kind > Pattern::Kind::tuple) fail_at(next.binder.place, "this pattern needs a match");
      for (Pattern& inner : next.parts) pending.push_back(&inner);
    }
    return result;
  }

  Function* function(bool is_named) {
    Function& result = module_->functions.emplace_back(Function{{.place = here()}});
    lexer_.expect("fn");
    if (is_named) result.binder = binder();
    result.generics = generics();
    lexer_.expect("(");
    lexer_.list(")", [&] { result.parameters.push_back({binding(), annotation_after(":")}); });
    result.result = annotation_after("->");
    result.body = !is_named && lexer_.accept("=>") ? expression() : block();
    return &result;
  }

  Let let() {
    lexer_.expect("let");
    Let result{binding(), annotation_after(":")};
    lexer_.expect("=");
    result.value = expression();
    lexer_.expect(";");
    return result;
  }

  bool at_definition() const { return lexer_.at("fn") && lexer_.peek_further().kind == Token::Kind::word; }

  bool at_static_if() const { return lexer_.at("static") && lexer_.peek_further().text == "if"; }

  /// Parses a statement or an arm's body. Also returns whether it ended with its closing brace, and so needs
  /// no separator. An infix operator after the brace continues the clause: `- x` and `* r` are infix, while
  /// `-x` and `*r` start the next clause.
  std::pair<Expression*, bool> clause() {
    if (!lexer_.at("if") && !at_static_if() && !lexer_.at("match") && !lexer_.at("{"))
      return {expression(), false};
    Expression* braced = primary();
    const bool is_prefix =
        (lexer_.at("-") || lexer_.at("*")) && lexer_.peek().text.end() == lexer_.peek_further().text.begin();
    Expression* whole = is_prefix ? braced : infixed(braced, 0);
    return {whole, whole == braced};
  }

  bool at_formula() const {
    const bool is_word = (lexer_.at("max") || lexer_.at("min")) && lexer_.peek_further().text == "=";
    return is_word || lexer_.at("=") || lexer_.at("+=") || lexer_.at("*=");
  }

  static void add_subscript_terms(const Indexing& element, Formula& formula) {
    std::vector<const Expression*> pending;
    for (const Subscript& at : element.subscripts) {
      if (!at.is_range) pending.push_back(at.start);
    }
    while (!pending.empty()) {
      const Expression& term = *pending.back();
      pending.pop_back();
      if (const auto* name = term.as<Name>()) formula.subscript_terms.insert(name->text);
      const auto* call = term.as<Call>();
      const Name* callee = call != nullptr ? call->function->as<Name>() : nullptr;
      if (callee != nullptr && callee->is_builtin)
        pending.insert(pending.end(), call->arguments.begin(), call->arguments.end());
    }
  }

  Let formula(const Expression& left) {
    const auto name_in = [&](const Expression* name) {
      if (name == nullptr || name->as<Name>() == nullptr)
        fail_at(left.place, "only a formula such as c[i, j] is assigned to; use let, or := for a reference");
      return Binder{name->as<Name>()->text, name->place};
    };
    const auto* indexing = left.as<Indexing>();
    const Binder defined = name_in(indexing != nullptr ? indexing->subject : nullptr);
    Formula result;
    for (const Subscript& at : indexing->subscripts)
      result.left.push_back(name_in(at.is_range ? nullptr : at.start));
    const Location place = here();
    result.mark = lexer_.take().text;
    if (!result.mark.ends_with('=')) result.mark += lexer_.take().text;
    const std::size_t earlier = module_->expressions.size();
    result.right = expression();
    for (const Expression& inner : module_->expressions | std::views::drop(earlier)) {
      if (const auto* element = inner.as<Indexing>()) add_subscript_terms(*element, result);
    }
    for (bool has_range = lexer_.accept("where"); has_range; has_range = lexer_.accept(",")) {
      Formula::Range& range = result.ranges.emplace_back(Formula::Range{binder("an index")});
      lexer_.expect("in");
      range.first = expression();
      lexer_.expect(":");
      range.end = expression();
    }
    lexer_.expect(";");
    return {.pattern = {Pattern::Kind::name, defined}, .value = make(place, std::move(result))};
  }

  Expression* block() {
    const auto level = budget_.descend();
    const Location start = here();
    Block result;
    lexer_.expect("{");
    while (!lexer_.at("}")) {
      if (lexer_.at("let")) {
        result.statements.emplace_back(let());
      } else if (at_definition()) {
        Definitions definitions;
        while (at_definition()) definitions.functions.push_back(function(true));
        result.statements.emplace_back(std::move(definitions));
      } else {
        const auto [value, is_braced] = clause();
        if (at_formula()) {
          result.statements.emplace_back(formula(*value));
          continue;
        }
        if (lexer_.at("}")) {
          result.result = value;
          break;
        }
        if (!lexer_.accept(";") && !is_braced) lexer_.fail_expecting(R"(";" or "}")");
        result.statements.emplace_back(Let{.pattern = {.binder = {.place = value->place}}, .value = value});
      }
    }
    if (result.result == nullptr) result.result = make(here(), Tuple());
    lexer_.expect("}");
    return make(start, std::move(result));
  }

  Expression* call_builtin(const Location& place, std::string_view name,
                           const std::vector<Expression*>& operands) {
    return make(place, Call{make(place, Name{std::string(name), true}), operands, Labels(operands.size())});
  }

  Expression* expression(int least_precedence = 0) {
    const auto level = budget_.descend();
    return infixed(prefixed(), least_precedence);
  }

  Expression* infixed(Expression* left, int least_precedence) {
    for (bool has_compared = false;;) {
      const auto* infix = std::ranges::find(infixes, lexer_.peek().text, &Infix::mark);
      if (infix == infixes.end() || infix->precedence < least_precedence) return left;
      const Location place = here();
      if (infix->precedence == comparing && std::exchange(has_compared, true))
        fail_at(place, "comparisons do not chain; join them with &&");
      lexer_.take();
      Expression* right = expression(infix->precedence + (infix->mark == "**" ? 0 : 1));
      if (infix->mark == "&&") {
        left = make(place, If{left, right, make(place, Literal{false}), is_in_static_condition_});
      } else if (infix->mark == "||") {
        left = make(place, If{left, make(place, Literal{true}), right, is_in_static_condition_});
      } else {
        left = call_builtin(place, infix->function, {left, right});
      }
    }
  }

  Expression* prefixed() {
    const Location place = here();
    for (const auto& [mark, function] : prefixes) {
      if (!lexer_.accept(mark)) continue;
      Expression* operand = expression(prefixing);
      const auto* literal = mark == "-" ? operand->as<Literal>() : nullptr;
      if (literal != nullptr && std::holds_alternative<double>(literal->value))
        return make(place, Literal{-std::get<double>(literal->value)});
      return call_builtin(place, function, {operand});
    }
    Expression* subject = primary();
    while (true) {
      if (lexer_.accept("(")) {
        Tuple arguments = tuple_items();
        subject = make(place, Call{subject, std::move(arguments.items), std::move(arguments.labels)});
      } else if (lexer_.accept("[")) {
        Indexing indexing{subject};
        lexer_.list("]", [&] { indexing.subscripts.push_back(subscript()); });
        subject = make(place, std::move(indexing));
      } else if (lexer_.accept(".")) {
        const Token::Kind kind = lexer_.peek().kind;
        if (kind != Token::Kind::word && kind != Token::Kind::number) lexer_.fail_expecting("a field");
        subject = fields(subject, lexer_.take().text);
      } else {
        return subject;
      }
    }
  }

  /// Builds a field access for each part of `path`, such as `h` or `0.h`, since one token may contain dots.
  Expression* fields(Expression* tuple, std::string_view path) {
    while (true) {
      const std::size_t dot = path.find('.');
      if (path.empty() || dot == 0) lexer_.fail_expecting("a field");
      tuple = make(tuple->place, Field{tuple, std::string(path.substr(0, dot))});
      if (dot == std::string_view::npos) return tuple;
      path.remove_prefix(dot + 1);
    }
  }

  Subscript subscript() {
    const auto bound = [&] {
      return lexer_.at(":") || lexer_.at(",") || lexer_.at("]") ? nullptr : expression();
    };
    Subscript result{.start = lexer_.at(":") ? nullptr : expression()};
    result.is_range = lexer_.accept(":");
    if (result.is_range) result.stop = bound();
    if (result.is_range && lexer_.accept(":")) result.step = bound();
    return result;
  }

  /// Parses items up to and including the closing parenthesis.
  Tuple tuple_items(bool* has_comma = nullptr) {
    Tuple tuple;
    lexer_.list(")", [&] {
      label("=", tuple.labels);
      tuple.items.push_back(expression());
      if (has_comma != nullptr) *has_comma |= lexer_.at(",");
    });
    return tuple;
  }

  Expression* row_item() {
    const Location place = here();
    return lexer_.accept("..") ? make(place, Spread{expression()}) : expression();
  }

  Expression* condition(bool is_static) {
    const ScopedValue within(is_in_static_condition_, is_static);
    return expression();
  }

  /// Parses what follows `if`. Each `else if` of a `static if` is static too.
  Expression* conditional(const Location& place, bool is_static) {
    If result{.condition = condition(is_static), .if_true = block(), .is_static = is_static};
    if (!lexer_.accept("else")) {
      result.if_false = make(place, Tuple());
    } else if (const Location next = here(); lexer_.accept("if")) {
      const auto level = budget_.descend();
      result.if_false = conditional(next, is_static);
    } else {
      result.if_false = at_static_if() ? primary() : block();
    }
    return make(place, result);
  }

  Expression* match(const Location& place) {
    Match result{expression()};
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      Arm& arm = result.arms.emplace_back(Arm{pattern()});
      lexer_.expect("=>");
      const auto [body, is_braced] = clause();
      arm.body = body;
      if (!lexer_.accept(",") && !is_braced && !lexer_.at("}")) lexer_.fail_expecting(R"("," or "}")");
    }
    return make(place, std::move(result));
  }

  Literal number() {
    if (lexer_.peek().text.find_first_of(".eE") == std::string_view::npos)
      return {graph::parse_number<std::int64_t>(lexer_)};
    return {graph::parse_number<double>(lexer_)};
  }

  Expression* primary() {
    const auto level = budget_.descend();
    const Location place = here();
    const Token token = lexer_.peek();
    if (token.kind == Token::Kind::number) return make(place, number());
    if (token.kind == Token::Kind::string) return make(place, Literal{lexer_.take_string()});
    if (lexer_.at("true") || lexer_.at("false")) return make(place, Literal{graph::parse_boolean(lexer_)});
    if (lexer_.at("fn")) return make(place, Lambda{function(false)});
    if (lexer_.at("{")) return block();
    const bool is_static = at_static_if() && lexer_.accept("static");
    if (lexer_.accept("if")) return conditional(place, is_static);
    if (lexer_.accept("match")) return match(place);
    if (lexer_.accept("(")) {
      bool has_comma = false;
      Tuple tuple = tuple_items(&has_comma);
      return !has_comma && tuple.labels == Labels{""} ? tuple.items.front() : make(place, std::move(tuple));
    }
    if (lexer_.accept("[")) {
      Row row;
      lexer_.list("]", [&] { row.items.push_back(row_item()); });
      return make(place, std::move(row));
    }
    if (!at_name()) lexer_.fail_expecting("an expression");
    lexer_.take();
    const std::size_t dot = is_capitalized(token.text) ? std::string_view::npos : token.text.find('.');
    Expression* name = make(place, Name{std::string(token.text.substr(0, dot))});
    return dot == std::string_view::npos ? name : fields(name, token.text.substr(dot + 1));
  }

  graph::Lexer lexer_;
  Budget& budget_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  /// The location of the character that `counted_` points to.
  Location place_;
  const char* counted_;
  /// Whether `&&` and `||` are static, as they are in the condition of a `static if`.
  bool is_in_static_condition_ = false;
};

}  // namespace

std::unique_ptr<Module> parse(const SourceFile& source, Budget& budget) {
  return Parser(source, budget).parse();
}

}  // namespace ingot::language
