// Recursive descent over functions, blocks and statements. Type rules check each node as it is built, and the
// verifier checks the scopes of symbols afterwards.
#include "ir/graph/parser.hpp"

#include <unordered_set>

#include "ir/graph/builder.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/tensor_parser.hpp"
#include "ir/graph/type_parser.hpp"
#include "ir/graph/verifier.hpp"

namespace ingot::graph {
namespace {

/// What all functions of one text share.
struct Source {
  Lexer lexer;
  const std::vector<Op>& operators;
  const WeightLoader& load_weight;
  std::optional<std::string> weights_file;
  std::shared_ptr<const DataFamily> data_types;
  /// Takes the blame for errors that know no position: those of type rules and of arithmetic on dims.
  Token statement;
};

class FunctionParser {
 public:
  explicit FunctionParser(Source& source)
      : source_(source), lexer_(source.lexer), types_(source.lexer, source.data_types) {}

  Function parse() && {
    const Token start = source_.statement = lexer_.peek();
    lexer_.expect("function");
    function_.name = lexer_.take_name();
    scopes_.push_back({function_.body.get()});
    lexer_.expect("(");
    lexer_.list(")", [&] {
      const Binding input = parse_binding(true);
      source_.statement = input.token;
      bind(input, function_.add_input(input.name, *input.type));
    });
    parse_block("return");
    if (const auto fault = find_fault(function_))
      lexer_.fail_at(place_of(*fault).value_or(start), fault->message);
    return std::move(function_);
  }

 private:
  struct Binding {
    Token token;
    std::string name;
    std::optional<TensorType> type;
  };
  struct Scope {
    Block* block;
    std::unordered_map<std::string, Value*> values;
  };

  std::optional<Token> place_of(const Fault& fault) const {
    if (fault.node != nullptr) return node_places_.at(fault.node);
    for (const auto& [dim, token] : requirement_places_) {
      if (fault.requirement != nullptr && fault.requirement->dim == dim) return token;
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
    for (const Scope& scope : scopes_) {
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

  /// Whether the next token is this keyword, and not a value of the same name that is being defined.
  bool accept_keyword(std::string_view keyword) {
    if (!lexer_.at(keyword)) return false;
    const std::string_view next = lexer_.peek_further().text;
    return next != "=" && next != ":" && next != "," && lexer_.accept(keyword);
  }

  void parse_block(std::string_view last_keyword) {
    lexer_.expect("{");
    for (source_.statement = lexer_.peek(); !accept_keyword(last_keyword);
         source_.statement = lexer_.peek()) {
      if (lexer_.at("}") || accept_keyword("return") || accept_keyword("yield")) {
        fail("this block must end with \"{}\"", last_keyword);
      } else if (accept_keyword("symbol")) {
        types_.declare_symbol();
      } else if (accept_keyword("stretch")) {
        parse_stretch();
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
    node_places_[&block().nodes().back()] = source_.statement;
  }

  Value* parse_output() {
    const Token token = lexer_.peek();
    const std::string name = lexer_.take_name();
    if (!output_names_.insert(name).second) lexer_.fail_at(token, "two outputs are named " + quote(name));
    function_.output_names.push_back(name);
    return lexer_.accept("=") ? parse_use() : use(token, name);
  }

  void parse_stretch() {
    const std::vector<Value*> inputs = function_.body->arguments();
    const std::size_t input = std::ranges::find(inputs, parse_use()) - inputs.begin();
    lexer_.expect(":");
    function_.stretchable.push_back({input, static_cast<std::size_t>(parse_number<std::int64_t>(lexer_))});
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
    requirement_places_.emplace_back(requirement.dim, source_.statement);
  }

  std::unique_ptr<Operator> parse_operator_name() {
    if (lexer_.peek().kind != Token::Kind::word) lexer_.fail_expecting("an operator");
    const Token name = lexer_.take();
    const auto found = std::ranges::find(source_.operators, name.text, &Operator::name);
    if (found == source_.operators.end())
      lexer_.fail_at(name, fmt::format("there is no operator {}", name.text));
    return (*found)->clone();
  }

  Tensor load(const std::string& name) const {
    if (!source_.weights_file) fail("{} is stored, but the text names no weights file", quote(name));
    if (!source_.load_weight) fail("text with stored weights must be read from its file");
    return source_.load_weight(*source_.weights_file, name);
  }

  Tensor parse_constant() {
    const Token token = lexer_.peek();
    const ValueType type = types_.type();
    if (!type.is_tensor()) lexer_.fail_at(token, "a constant is a tensor");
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
    return std::ranges::any_of(scopes_, [&](const Scope& scope) {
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

    // The node is built aside, so that a region does not repeat a requirement of the blocks around it.
    Block aside;
    Builder builder(aside);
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

    source_.statement = start;
    Node& node = builder.insert(std::move(op), operands, std::move(regions));
    block().adopt(block().nodes().end(), node);
    node_places_[&node] = start;
    for (const Requirement& requirement : aside.requirements()) {
      if (!is_required(requirement)) block().require(requirement);
    }

    const std::vector<Value*> results = node.results();
    if (results.size() != bindings.size()) {
      fail("{} has {} result{}, not {}", node.op()->name(), results.size(), results.size() == 1 ? "" : "s",
           bindings.size());
    }
    for (std::size_t i = 0; i < results.size(); ++i) bind(bindings[i], results[i]);
  }

  Source& source_;
  Lexer& lexer_;
  TypeParser types_;
  Function function_;
  std::vector<Scope> scopes_;
  std::unordered_set<std::string> output_names_;
  std::unordered_map<const Node*, Token> node_places_;
  std::vector<std::pair<Dim, Token>> requirement_places_;
};

/// `data Name { First, Second(field...) }`, any number of times.
std::shared_ptr<const DataFamily> parse_data_types(Source& source) {
  Lexer& lexer = source.lexer;
  TypeParser types(lexer);
  const auto family = std::make_shared<DataFamily>();
  while (lexer.at("data")) {
    source.statement = lexer.take();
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

Program parse_program(Source& source) {
  Lexer& lexer = source.lexer;
  source.statement = lexer.peek();
  if (!lexer.accept("ingot")) fail("this is not Graph IR text, which starts with \"ingot {}\"", text_version);
  if (const int version = parse_number<int>(lexer); version != text_version) {
    fail("the text has format version {}, and this Ingot reads version {}", version, text_version);
  }
  if (lexer.accept("weights")) source.weights_file = lexer.take_string();
  source.data_types = parse_data_types(source);

  Program program;
  std::unordered_set<std::string> names;
  do {
    const Token start = lexer.peek();
    const std::string& name = program.functions.emplace_back(FunctionParser(source).parse()).name;
    if (!names.insert(name).second) lexer.fail_at(start, "two functions are named " + quote(name));
  } while (lexer.peek().kind != Token::Kind::end);
  return program;
}

}  // namespace

Program parse(std::string_view text, std::string_view file_name, const std::vector<Op>& operators,
              const WeightLoader& load_weight) {
  Source source{Lexer(text, file_name), operators, load_weight};
  try {
    return parse_program(source);
  } catch (const TextError&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    source.lexer.fail_at(source.statement, error.what());
  }
}

}  // namespace ingot::graph
