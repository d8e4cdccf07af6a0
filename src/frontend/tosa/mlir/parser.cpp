// The only file that sees MLIR.
//
// MLIR's own TOSA dialect knows the operators of one release. It refuses those that it lacks, and silently
// drops properties that had other names or types before. Yet their syntax has hardly changed, so
// text is parsed with a dialect that knows only that. Bytecode stores properties without their names, and
// needs the real one.
#include <llvm/Support/SourceMgr.h>
#include <mlir/Dialect/Quant/IR/QuantTypes.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/Parser/Parser.h>

// The dialects' classes alone. Their operations' would triple the time that this file takes to compile.
#include <mlir/Dialect/Func/IR/FuncOpsDialect.h.inc>
#include <mlir/Dialect/Quant/IR/QuantOpsDialect.h.inc>
#include <mlir/Dialect/Tosa/IR/TosaOpsDialect.h.inc>

#include <filesystem>

#include "frontend/lowerings/context.hpp"
#include "frontend/tosa/tree.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::tosa {
namespace {

using llvm::dyn_cast;
using mlir::OpAsmParser;
using mlir::OperationState;
using mlir::ParseResult;
using Operands = llvm::SmallVector<OpAsmParser::UnresolvedOperand>;
using Arguments = llvm::SmallVector<OpAsmParser::Argument>;

// Syntax

/// A dictionary, in which the cases of enumerations may stand bare.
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

// From MLIR's objects to the tree

template <class Printed>
std::string spelling_of(Printed printed) {
  std::string text;
  llvm::raw_string_ostream(text) << printed;
  return text;
}

std::optional<DType> dtype_of(mlir::Type type) {
  if (const auto quantized = dyn_cast<mlir::quant::QuantizedType>(type)) {
    const auto codes = dtype_of(quantized.getStorageType());
    if (!codes || !is_integer(*codes)) return codes;
    return integer_dtype(static_cast<int>(size_of(*codes)), quantized.isSigned());
  }
  if (type.isIndex()) return DType::i64;
  if (type.isInteger(1)) return DType::boolean;
  for (const unsigned bits : {4, 8, 16, 32, 48, 64}) {
    if (type.isInteger(bits))
      return integer_dtype(static_cast<int>(std::bit_ceil((bits + 7) / 8)), !type.isUnsignedInteger());
  }
  return type.isFloat() ? dtype_named(llvm::StringRef(spelling_of(type)).lower()) : std::nullopt;
}

Type convert(mlir::Type type) {
  Type converted{.spelling = spelling_of(type)};
  llvm::StringRef rest = converted.spelling;
  if (const auto tensor = dyn_cast<mlir::TensorType>(type)) {
    converted.dtype = dtype_of(tensor.getElementType());
    if (tensor.hasRank()) converted.shape = tensor.getShape().vec();
  } else if (std::int64_t rank = 0; rest.consume_front("!tosa.shape<") && !rest.consumeInteger(10, rank)) {
    converted.dtype = DType::i64;
    converted.shape = {rank};
  }
  return converted;
}

std::int64_t integer_of(const llvm::APInt& bits, mlir::Type type) {
  if (bits.getBitWidth() > 64) fail("Ingot lacks the type {}", spelling_of(type));
  return type.isUnsignedInteger() || type.isInteger(1) ? static_cast<std::int64_t>(bits.getZExtValue())
                                                       : bits.getSExtValue();
}

DType expect_dtype(mlir::Type type) {
  const auto dtype = dtype_of(type);
  if (!dtype) fail("Ingot lacks the type {}", spelling_of(type));
  return *dtype;
}

Tensor view_of(llvm::ArrayRef<char> bytes, mlir::Type element, const Integers& shape) {
  const TensorType type{expect_dtype(element), to_shape(shape)};
  if (type.bytes() != std::ssize(bytes)) fail("it has {} bytes for a tensor of type {}", bytes.size(), type);
  return {type.dtype, shape, {std::shared_ptr<void>(), reinterpret_cast<const std::byte*>(bytes.data())}};
}

Tensor tensor_of(mlir::DenseElementsAttr dense) {
  const mlir::Type element = dense.getElementType();
  const Integers shape = dense.getType().getShape().vec();
  const Integers stored = dense.isSplat() ? Integers() : shape;
  const DType dtype = expect_dtype(element);
  Tensor tensor;
  if (element.isInteger() && !element.isInteger(8 * size_of(dtype))) {  // which MLIR packs in its own way
    Integers values(product(to_shape(stored)).value());
    std::ranges::generate(values, [&, next = dense.value_begin<llvm::APInt>()]() mutable {
      return integer_of(*next++, element);
    });
    tensor = Tensor::of_integers(dtype, stored, values);
  } else {
    tensor = view_of(dense.getRawData(), element, stored);
  }
  return dense.isSplat() ? tensor.view(shape, Integers(shape.size(), 0)) : tensor;
}

std::variant<std::string, Tensor> convert(mlir::Attribute attribute) {
  if (const auto text = dyn_cast<mlir::StringAttr>(attribute)) return text.str();
  if (const auto symbol = dyn_cast<mlir::FlatSymbolRefAttr>(attribute)) return symbol.getValue().str();
  if (const auto real = dyn_cast<mlir::FloatAttr>(attribute))
    return Tensor::of_reals(DType::f64, {}, {real.getValueAsDouble()});
  if (const auto integer = dyn_cast<mlir::IntegerAttr>(attribute))
    return Tensor::of_integers(DType::i64, {}, {integer_of(integer.getValue(), integer.getType())});
  if (const auto array = dyn_cast<mlir::DenseArrayAttr>(attribute))
    return view_of(array.getRawData(), array.getElementType(), {array.getSize()});
  if (const auto list = dyn_cast<mlir::ArrayAttr>(attribute);
      list && llvm::all_of(list, llvm::IsaPred<mlir::IntegerAttr>)) {
    const Integers values =
        mapped(list, [](mlir::Attribute each) { return std::get<Tensor>(convert(each)).integers()[0]; });
    return Tensor::of_integers(DType::i64, {std::ssize(values)}, values);
  }
  if (const auto dense = dyn_cast<mlir::DenseIntOrFPElementsAttr>(attribute)) return tensor_of(dense);
  if (const auto resource = dyn_cast<mlir::DenseResourceElementsAttr>(attribute)) {
    const mlir::AsmResourceBlob* blob = resource.getRawHandle().getBlob();
    if (blob == nullptr) {
      fail("the file lacks the data of its resource {}; save it again without eliding large constants",
           quote(resource.getRawHandle().getKey()));
    }
    return view_of(blob->getData(), resource.getType().getElementType(), resource.getType().getShape().vec());
  }
  const auto type = dyn_cast<mlir::TypeAttr>(attribute);
  if (const auto dtype = type ? dtype_of(type.getValue()) : std::nullopt) return Tensor(*dtype, {0}, nullptr);
  return spelling_of(attribute);
}

/// What the file that is being parsed is called in locations. Any other is the exporter's source.
constexpr std::string_view this_file = "<model>";

std::optional<std::string> place_of(mlir::Location location) {
  const auto found = location->findInstanceOf<mlir::FileLineColRange>();
  if (!found || found.getStartLine() == 0) return std::nullopt;
  const std::string source = std::filesystem::path(found.getFilename().str()).filename();
  if (source == this_file) return fmt::format("line {}", found.getStartLine());
  return fmt::format("{}:{}", spell_name(source), found.getStartLine());
}

class Converter {
 public:
  Region region(mlir::Block& block, int depth) {
    Region converted{values(block.getArguments())};
    for (mlir::Operation& each : block) converted.operations.push_back(operation(each, depth));
    return converted;
  }

 private:
  Operation operation(mlir::Operation& given, int depth) {
    Operation converted{given.getName().getStringRef().str(),
                        place_of(given.getLoc()).value_or(fmt::format("operation {}", ++operations_))};
    for (const mlir::Value operand : given.getOperands()) converted.operands.push_back(number_of(operand));
    converted.results = values(given.getResults());
    in_context([&] { return converted.place; },
               [&] {
                 if (depth > graph::deepest_nesting)
                   fail("regions nest more than {} deep", graph::deepest_nesting);
                 add_attributes(converted, given.getRawDictionaryAttrs());
                 add_attributes(converted, given.getPropertiesAsAttribute());
               });
    for (mlir::Region& inner : given.getRegions()) {
      if (inner.empty()) continue;
      if (!inner.hasOneBlock()) fail("{}: a region has several blocks", converted.place);
      converted.regions.push_back(region(inner.front(), depth + 1));
    }
    return converted;
  }

  /// One with a dialect in its name is a tool's note, which changes no meaning.
  static void add_attributes(Operation& operation, mlir::Attribute all) {
    const auto dictionary = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(all);
    if (!dictionary) return;
    for (const mlir::NamedAttribute each : dictionary) {
      if (!each.getName().strref().contains('.'))
        operation.attributes.push_back({each.getName().str(), convert(each.getValue())});
    }
  }

  std::vector<Value> values(mlir::ValueRange range) {
    return mapped(range,
                  [&](mlir::Value value) { return Value{number_of(value), convert(value.getType())}; });
  }

  std::int64_t number_of(mlir::Value value) {
    return numbers_.try_emplace(value, numbers_.size()).first->second;
  }

  llvm::DenseMap<mlir::Value, std::int64_t> numbers_;
  std::int64_t operations_ = 0;
};

/// Bytecode starts with a magic number and its version, doubled and plus one.
bool has_nameless_properties(std::string_view file) {
  constexpr int first_version = 5;
  return file.starts_with("ML\xEFR") && file.size() > 4 && file[4] / 2 >= first_version;
}

}  // namespace

void ingot_parse_mlir(std::string_view file, FunctionRef<void(Region&)> use) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  context.loadDialect<mlir::func::FuncDialect, mlir::quant::QuantDialect>();
  if (has_nameless_properties(file)) {
    context.loadDialect<mlir::tosa::TosaDialect>();
  } else {
    context.loadDialect<AnyTosa>();
  }

  std::string fault;
  context.getDiagEngine().registerHandler([&](mlir::Diagnostic& diagnostic) {
    if (!fault.empty() || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    const auto place = place_of(diagnostic.getLocation());
    fault = (place ? *place + ": " : "") + diagnostic.str();
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(file, this_file), {});
  mlir::Block top;
  if (failed(mlir::parseSourceFile(sources, &top, mlir::ParserConfig(&context, /*verifyAfterParse=*/false))))
    throw Error(fault);
  Region tree = Converter().region(top, 0);
  use(tree);
}

}  // namespace ingot::tosa
