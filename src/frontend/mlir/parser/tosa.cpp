// The custom syntax of the TOSA dialect.
//
// MLIR's own TOSA dialect knows the operators of one release. It refuses those that it lacks, and silently
// drops properties that had other names or types before. Yet their syntax has hardly changed, so text is
// parsed with a dialect that knows only that.
#include <mlir/IR/Builders.h>
#include <mlir/IR/DialectImplementation.h>

// The dialect's class alone. Its operations would triple the time that this file takes to compile.
#include <mlir/Dialect/Tosa/IR/TosaOpsDialect.h.inc>

#include "frontend/mlir/parser/dialects.hpp"

namespace ingot::mlir_reader {
namespace {

using mlir::OpAsmParser;
using mlir::OperationState;
using mlir::ParseResult;
using Operands = llvm::SmallVector<OpAsmParser::UnresolvedOperand>;
using Arguments = llvm::SmallVector<OpAsmParser::Argument>;

/// Parses a dictionary, in which the cases of enumerations may stand bare.
ParseResult parse_attributes(OpAsmParser& parser, OperationState& state) {
  return parser.parseCommaSeparatedList(OpAsmParser::Delimiter::OptionalBraces, [&]() -> ParseResult {
    std::string name;
    llvm::StringRef word;
    mlir::Attribute value = parser.getBuilder().getUnitAttr();
    if (parser.parseKeywordOrString(&name)) return mlir::failure();
    if (succeeded(parser.parseOptionalEqual())) {
      if (succeeded(
              parser.parseOptionalKeyword(&word, {"PROPAGATE", "IGNORE", "SINGLE_ROUND", "INEXACT_ROUND",
                                                  "DOUBLE_ROUND", "NEAREST_NEIGHBOR", "BILINEAR"}))) {
        value = parser.getBuilder().getStringAttr(word);
      } else if (parser.parseAttribute(value)) {
        return mlir::failure();
      }
    }
    state.addAttribute(name, value);
    return mlir::success();
  });
}

/// Later releases write `name(value)` and `name<CASE>` before the dictionary.
ParseResult parse_clauses(OpAsmParser& parser, OperationState& state) {
  for (llvm::StringRef name, word; succeeded(parser.parseOptionalKeyword(&name));) {
    mlir::Attribute value;
    if (succeeded(parser.parseOptionalLess())) {
      if (parser.parseKeyword(&word) || parser.parseGreater()) return mlir::failure();
      value = parser.getBuilder().getStringAttr(word);
    } else if (parser.parseLParen() || parser.parseAttribute(value) || parser.parseRParen()) {
      return mlir::failure();
    }
    state.addAttribute(name, value);
  }
  return parse_attributes(parser, state);
}

/// `(type, ...) -> (type, ...)`
ParseResult parse_signature(OpAsmParser& parser, OperationState& state, const Operands& operands) {
  const llvm::SMLoc start = parser.getCurrentLocation();
  mlir::FunctionType signature;
  if (parser.parseType(signature)) return mlir::failure();
  state.addTypes(signature.getResults());
  return parser.resolveOperands(operands, signature.getInputs(), start, state.operands);
}

ParseResult parse_plain(OpAsmParser& parser, OperationState& state) {
  Operands operands;
  return mlir::failure(parser.parseOperandList(operands) || parse_clauses(parser, state) ||
                       parser.parseColon() || parse_signature(parser, state, operands));
}

ParseResult parse_yield(OpAsmParser& parser, OperationState& state) {
  Operands operands;
  llvm::SmallVector<mlir::Type> types;
  return mlir::failure(parser.parseOperandList(operands) || parser.parseOptionalColonTypeList(types) ||
                       parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands));
}

/// `%c (%a = %x) : type (type) -> type {...} else {...}`, or without operands `%c [: type] -> (type) ...`
ParseResult parse_if(OpAsmParser& parser, OperationState& state) {
  OpAsmParser::UnresolvedOperand condition;
  Arguments arguments;
  Operands operands;
  mlir::Type type = mlir::RankedTensorType::get({}, parser.getBuilder().getI1Type());
  if (parser.parseOperand(condition)) return mlir::failure();
  const mlir::OptionalParseResult list = parser.parseOptionalAssignmentList(arguments, operands);
  return mlir::failure((list.has_value() && *list) ||
                       (succeeded(parser.parseOptionalColon()) && parser.parseType(type)) ||
                       parser.resolveOperand(condition, type, state.operands) ||
                       (list.has_value() ? parse_signature(parser, state, operands)
                                         : parser.parseOptionalArrowTypeList(state.types)) ||
                       parser.parseRegion(*state.addRegion()) || parser.parseKeyword("else") ||
                       parser.parseRegion(*state.addRegion()) || parse_attributes(parser, state));
}

/// `(%a = %x) : (type) -> type {...} do {...}`
ParseResult parse_while(OpAsmParser& parser, OperationState& state) {
  Arguments arguments;
  Operands operands;
  if (parser.parseAssignmentList(arguments, operands) || parser.parseColon() ||
      parse_signature(parser, state, operands))
    return mlir::failure();
  for (auto [argument, operand] : llvm::zip(arguments, state.operands)) argument.type = operand.getType();
  return mlir::failure(parser.parseRegion(*state.addRegion(), arguments) || parser.parseKeyword("do") ||
                       parser.parseRegion(*state.addRegion()) ||
                       parser.parseOptionalAttrDictWithKeyword(state.attributes));
}

/// `@name : type` or `@name = value`
ParseResult parse_variable(OpAsmParser& parser, OperationState& state) {
  mlir::StringAttr name;
  mlir::ShapedType type;
  if (parser.parseSymbolName(name, "sym_name", state.attributes) || parse_attributes(parser, state))
    return mlir::failure();
  if (mlir::ElementsAttr value; succeeded(parser.parseOptionalEqual())) {
    if (parser.parseAttribute(value, "initial_value", state.attributes)) return mlir::failure();
    type = value.getShapedType();
  } else if (parser.parseColonType(type)) {
    return mlir::failure();
  }
  if (!type.hasRank()) return parser.emitError(parser.getNameLoc(), "a variable needs a rank");
  state.addAttribute("var_shape", parser.getBuilder().getDenseI64ArrayAttr(type.getShape()));
  state.addAttribute("type", mlir::TypeAttr::get(type.getElementType()));
  return mlir::success();
}

/// `@name : type` reads a variable, and `@name, %x : type` writes it.
ParseResult parse_access(OpAsmParser& parser, OperationState& state) {
  mlir::StringAttr name;
  if (parser.parseSymbolName(name, "name", state.attributes) || parse_attributes(parser, state))
    return mlir::failure();
  return succeeded(parser.parseOptionalComma()) ? parse_yield(parser, state)
                                                : parser.parseColonTypeList(state.types);
}

/// Accepts the operations and types of any release.
class AnyTosa final : public mlir::Dialect {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AnyTosa)

  explicit AnyTosa(mlir::MLIRContext* context)
      : Dialect(getDialectNamespace(), context, mlir::TypeID::get<AnyTosa>()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  // NOLINTNEXTLINE(readability-identifier-naming): MLIR's name
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tosa"; }

  mlir::Attribute parseAttribute(mlir::DialectAsmParser& parser, mlir::Type /*type*/) const override {
    return parser.getBuilder().getStringAttr(parser.getFullSymbolSpec());
  }

  std::optional<ParseOpHook> getParseOperationHook(llvm::StringRef name) const override {
    if (name == "tosa.yield") return ParseOpHook(parse_yield);
    if (name == "tosa.cond_if") return ParseOpHook(parse_if);
    if (name == "tosa.while_loop") return ParseOpHook(parse_while);
    if (name == "tosa.variable") return ParseOpHook(parse_variable);
    return name.starts_with("tosa.variable") ? ParseOpHook(parse_access) : ParseOpHook(parse_plain);
  }
};

}  // namespace

void load_tosa(mlir::MLIRContext& context, bool needs_definitions) {
  if (needs_definitions) {
    context.loadDialect<mlir::tosa::TosaDialect>();
  } else {
    context.loadDialect<AnyTosa>();
  }
}

}  // namespace ingot::mlir_reader
