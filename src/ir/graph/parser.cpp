// A recursive-descent parser for functions, blocks and statements. Type rules check each node as it is built,
// and the verifier checks the scopes of symbols afterwards.
#include "ir/graph/parser.hpp"

#include <unordered_set>

#include "ir/graph/builder.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/type_parser.hpp"
#include "ir/graph/verifier.hpp"

namespace ingot::graph {
namespace {

/// The state that all functions of one text share.
struct ParseState {
  Lexer lexer;
  const std::vector<Op>& operators;
  const WeightLoader& load_weight;
  std::optional<std::string> weights_file;
  std::shared_ptr<const DataFamily> data_types;
  /// The start of the current statement. Errors without a location, which come from type rules and from
  /// arithmetic on dims, are reported here.
  Token statement;
};

class FunctionParser {
 public:
  explicit FunctionParser(ParseState& state)
      : state_(state), lexer_(state.lexer), types_(state.lexer, state.data_types) {}

  Function parse() && {
    const Token start = state_.statement = lexer_.peek();
    lexer_.expect("function");
    function_.name = lexer_.take_name();
    scopes_.push_back({function_.body.get()});
    lexer_.expect("(");
    lexer_.list(")", [&] {
      const Binding input = parse_binding(true);
      state_.statement = input.token;
      bind(input, function_.add_input(input.name, *input.type));
    });
    parse_block("return");
    if (const auto violation = find_violation(function_))
      lexer_.fail_at(location_of(*violation).value_or(start), violation->message);
    return std::move(function_);
  }

 private:
  struct Binding {
    Token token;
    std::string name;
    std::optional<TensorType> type;
  };
  struct NameScope {
    Block* block;
    std::unordered_map<std::string, Value*> values;
  };

  std::optional<Token> location_of(const Violation& violation) const {
    if (violation.node != nullptr) return node_locations_.at(violation.node);
    for (const auto& [dim, token] : requirement_locations_) {
      if (violation.requirement != nullptr && violation.requirement->dim == dim) return token;
    }
    return std::nullopt;
  }

  Block& block() const { return *scopes_.back().block; }

  Binding parse_binding(bool needs_type) {
    Binding binding{lexer_.peek(), lexer_.take_name()};
    if (needs_type || lexer_.at(":")) {
      lexer_.expect(":");
      binding.type = types_.type();
    }
    return binding;
  }

  Value* find(const std::string& name) const {
    for (const NameScope& scope : scopes_) {
      if (const auto found = scope.values.find(name); found != scope.values.end()) return found->second;
    }
    return nullptr;
  }

  void bind(const Binding& binding, Value* value) {
    const std::string name = spell_name(binding.name);
    if (find(binding.name) != nullptr) lexer_.fail_at(binding.token, name + " is already defined");
    if (binding.type && *binding.type != value->type()) {
      lexer_.fail_at(binding.token, fmt::format("{} is {}, not {}", name, value->type(), *binding.type));
    }
    scopes_.back().values.emplace(binding.name, value);
  }

  Value* use(const Token& token, const std::string& name) const {
    Value* value = find(name);
    if (value == nullptr) lexer_.fail_at(token, spell_name(name) + " is not defined here");
    return value;
  }

  Value* parse_use() {
    const Token token = lexer_.peek();
    return use(token, lexer_.take_name());
  }

  /// Consumes `keyword`, unless the token starts the definition of a value that has the same name.
  bool accept_keyword(std::string_view keyword) {
    if (!lexer_.at(keyword)) return false;
    const std::string_view next = lexer_.peek_further().text;
    return next != "=" && next != ":" && next != "," && lexer_.accept(keyword);
  }

  void parse_block(std::string_view last_keyword) {
    lexer_.expect("{");
    for (state_.statement = lexer_.peek(); !accept_keyword(last_keyword); state_.statement = lexer_.peek()) {
      if (lexer_.at("}") || accept_keyword("return") || accept_keyword("yield")) {
        fail("this block must end with \"{}\"", last_keyword);
      } else if (accept_keyword("symbol")) {
        types_.declare_symbol();
      } else if (accept_keyword("variable")) {
        parse_variable();
      } else if (accept_keyword("require")) {
        parse_requirement();
      } else {
        parse_node();
      }
    }
    Builder builder(block());
    Terms results;
    lexer_.list("}",
                [&] { results.push_back(builder.term(scopes_.size() == 1 ? parse_output() : parse_use())); });
    builder.yield(results);
    node_locations_[&block().nodes().back()] = state_.statement;
  }

  Value* parse_output() {
    const Token token = lexer_.peek();
    const std::string name = lexer_.take_name();
    if (!output_names_.insert(name).second) lexer_.fail_at(token, "two outputs are named " + quote(name));
    function_.output_names.push_back(name);
    return lexer_.accept("=") ? parse_use() : use(token, name);
  }

  void parse_variable() {
    if (scopes_.size() > 1) fail("a variable belongs to the function, and not to a region");
    const std::string name = lexer_.take_name();
    lexer_.expect("=");
    if (!function_.variables.emplace(name, parse_constant()).second)
      fail("two variables are named {}", quote(name));
  }

  void parse_requirement() {
    const Dim left = types_.dim();
    if (!lexer_.at("==") && !lexer_.at(">=") && !lexer_.at("<=")) lexer_.fail_expecting("==, >= or <=");
    const std::string_view relation = lexer_.take().text;
    const Dim right = types_.dim();
    const Requirement requirement{relation == "==" ? Requirement::Kind::zero : Requirement::Kind::nonnegative,
                                  relation == "<=" ? right - left : left - right,
                                  lexer_.accept(",")
                                      ? lexer_.take_string()
                                      : fmt::format("{} {} {} does not hold", left, relation, right)};
    block().require(requirement);
    requirement_locations_.emplace_back(requirement.dim, state_.statement);
  }

  std::unique_ptr<Operator> parse_operator_name() {
    if (lexer_.peek().kind != Token::Kind::word) lexer_.fail_expecting("an operator");
    const Token name = lexer_.take();
    const auto found = std::ranges::find(state_.operators, name.text, &Operator::name);
    if (found == state_.operators.end())
      lexer_.fail_at(name, fmt::format("there is no operator {}", name.text));
    return (*found)->clone();
  }

  Tensor load(const std::string& name) const {
    if (!state_.weights_file) fail("{} is stored, but the text names no weights file", quote(name));
    if (!state_.load_weight) fail("text with stored weights must be read from its file");
    return state_.load_weight(*state_.weights_file, name);
  }

  Tensor parse_constant() {
    const Token token = lexer_.peek();
    const ValueType type = types_.type();
    if (!type.is_tensor()) lexer_.fail_at(token, fmt::format("a constant must be a tensor, not {}", type));
    return parse_tensor(lexer_, type, [&](const std::string& weight) { return load(weight); });
  }

  void parse_attribute(Operator& op, std::vector<std::string>& given) {
    const Token token = lexer_.peek();
    const std::string name = lexer_.take_name();
    const std::vector<Attribute> attributes = op.attributes();
    const auto found = std::ranges::find(attributes, name, &Attribute::name);
    if (found == attributes.end()) {
      const auto names = mapped(attributes, [](const Attribute& known) { return std::string(known.name); });
      lexer_.fail_at(token, fmt::format("{} has no attribute {}; it has {}", op.name(), spell_name(name),
                                        names.empty() ? "none" : join(names)));
    }
    if (contains(given, name)) lexer_.fail_at(token, name + " is given twice");
    given.push_back(name);
    lexer_.expect("=");
    std::visit(Overloaded{[&](bool* field) { *field = parse_boolean(lexer_); },
                          [&](std::int64_t* field) { *field = parse_number<std::int64_t>(lexer_); },
                          [&](double* field) { *field = parse_number<double>(lexer_); },
                          [&](DType* field) { *field = parse_dtype(lexer_); },
                          [&](std::string* field) { *field = lexer_.take_string(); },
                          [&](Dim* field) { *field = types_.dim(); },
                          [&](Integers* field) { *field = parse_integers(lexer_); },
                          [&](Shape* field) { *field = types_.shape(); },
                          [&](ValueType* field) { *field = types_.closed_type(); },
                          [&](std::vector<ValueType>* field) {
                            lexer_.expect("[");
                            *field = types_.closed_types("]");
                          },
                          [&](Tensor* field) { *field = parse_constant(); }},
               found->field);
  }

  std::unique_ptr<Block> parse_region() {
    if (scopes_.size() > deepest_nesting) fail("regions nest more than {} deep", deepest_nesting);
    auto region = std::make_unique<Block>();
    scopes_.push_back({region.get()});
    if (lexer_.accept("(")) {
      lexer_.list(")", [&] {
        const Binding argument = parse_binding(true);
        bind(argument, region->add_argument(*argument.type));
      });
    }
    parse_block("yield");
    scopes_.pop_back();
    return region;
  }

  Origins parse_origins() {
    Origins origins;
    if (lexer_.at("from") && lexer_.peek_further().text == "[") {
      lexer_.expect("from");
      lexer_.expect("[");
      lexer_.list("]", [&] { origins.push_back(lexer_.take_string()); });
    }
    return origins;
  }

  bool is_required(const Requirement& requirement) const {
    return std::ranges::any_of(scopes_, [&](const NameScope& scope) {
      return std::ranges::any_of(scope.block->requirements(), [&](const Requirement& known) {
        const bool is_mirror = known.kind == Requirement::Kind::zero && known.dim == -requirement.dim;
        return known.kind == requirement.kind && (known.dim == requirement.dim || is_mirror);
      });
    });
  }

  void parse_node() {
    const Token start = lexer_.peek();
    std::vector<Binding> bindings;
    if (lexer_.peek_further().text != "(")
      lexer_.list("=", [&] { bindings.push_back(parse_binding(false)); });

    // The node is built in a scratch block, so that requirements which an enclosing block already has can be
    // dropped.
    Block scratch;
    Builder builder(scratch);
    std::unique_ptr<Operator> op = parse_operator_name();
    Terms operands;
    std::vector<std::string> given;
    lexer_.expect("(");
    lexer_.list(")", [&] {
      if (lexer_.peek_further().text == "=") return parse_attribute(*op, given);
      operands.push_back(builder.term(parse_use()));
    });
    Regions regions;
    while (lexer_.at("(") || lexer_.at("{")) regions.push_back(parse_region());
    builder.origins = parse_origins();

    state_.statement = start;
    Node& node = builder.insert(std::move(op), operands, std::move(regions));
    block().adopt(block().nodes().end(), node);
    node_locations_[&node] = start;
    for (const Requirement& requirement : scratch.requirements()) {
      if (!is_required(requirement)) block().require(requirement);
    }

    const std::vector<Value*> results = node.results();
    if (results.size() != bindings.size())
      fail("{} has {}, not {}", node.op()->name(), counted(results.size(), "result"), bindings.size());
    for (std::size_t i = 0; i < results.size(); ++i) bind(bindings[i], results[i]);
  }

  ParseState& state_;
  Lexer& lexer_;
  TypeParser types_;
  Function function_;
  std::vector<NameScope> scopes_;
  std::unordered_set<std::string> output_names_;
  std::unordered_map<const Node*, Token> node_locations_;
  std::vector<std::pair<Dim, Token>> requirement_locations_;
};

/// Parses any number of declarations `data Name { First, Second(field...) }`.
std::shared_ptr<const DataFamily> parse_data_types(ParseState& state) {
  Lexer& lexer = state.lexer;
  TypeParser types(lexer);
  const auto family = std::make_shared<DataFamily>();
  while (lexer.at("data")) {
    state.statement = lexer.take();
    const auto [entry, is_new] = family->try_emplace(lexer.take_name());
    if (!is_new) fail("two data types are named {}", quote(entry->first));
    std::vector<Constructor>& constructors = entry->second;
    lexer.expect("{");
    lexer.list("}", [&] {
      const std::string name = lexer.take_name();
      if (std::ranges::count(constructors, name, &Constructor::name) != 0)
        fail("two constructors are named {}", quote(name));
      constructors.push_back({name, lexer.accept("(") ? types.closed_types(")") : std::vector<ValueType>()});
    });
  }
  DataFamily mentioned;
  for (const auto& [name, constructors] : *family) collect_data_types(data_type(name, family), mentioned);
  return family;
}

Program parse_program(ParseState& state) {
  Lexer& lexer = state.lexer;
  state.statement = lexer.peek();
  state.weights_file = parse_header(lexer);
  state.data_types = parse_data_types(state);

  Program program;
  std::unordered_set<std::string> names;
  do {
    const Token start = lexer.peek();
    const std::string& name = program.functions.emplace_back(FunctionParser(state).parse()).name;
    if (!names.insert(name).second) lexer.fail_at(start, "two functions are named " + quote(name));
  } while (lexer.peek().kind != Token::Kind::end);
  return program;
}

}  // namespace

std::optional<std::string> parse_header(Lexer& lexer) {
  if (!lexer.accept("ingot")) fail("this is not Graph IR text, which starts with \"ingot {}\"", text_version);
  const Token start = lexer.peek();
  if (const int version = parse_number<int>(lexer); version != text_version)
    lexer.fail_at(start, fmt::format("the text has format version {}, and this Ingot reads version {}",
                                     version, text_version));
  return lexer.accept("weights") ? std::optional(lexer.take_string()) : std::nullopt;
}

Program parse(std::string_view text, std::string_view file_name, const std::vector<Op>& operators,
              const WeightLoader& load_weight) {
  ParseState state{Lexer(text, file_name), operators, load_weight};
  try {
    return parse_program(state);
  } catch (const TextError&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    state.lexer.fail_at(state.statement, error.what());
  }
}

}  // namespace ingot::graph
