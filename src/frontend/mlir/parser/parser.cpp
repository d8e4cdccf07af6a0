// Parses a file with MLIR, and converts its objects to the plain tree. This folder alone sees MLIR's headers.
// It is a library of its own, libingot_mlir.so, which the reader loads on demand.
#include <llvm/Support/SourceMgr.h>
#include <mlir/Dialect/Quant/IR/QuantTypes.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/Parser/Parser.h>

// The dialects' classes alone. Their operations would triple the time that this file takes to compile.
#include <mlir/Dialect/Func/IR/FuncOpsDialect.h.inc>
#include <mlir/Dialect/Quant/IR/QuantOpsDialect.h.inc>

#include <filesystem>

#include "frontend/mlir/parser/dialects.hpp"
#include "frontend/mlir/tree.hpp"
#include "ir/graph/ir.hpp"
#include "support/context.hpp"

namespace ingot::mlir_reader {
namespace {

using llvm::dyn_cast;

template <class Printed>
std::string spelling_of(Printed printed) {
  std::string text;
  llvm::raw_string_ostream(text) << printed;
  return text;
}

std::optional<DType> dtype_of(mlir::Type type) {
  if (const auto quantized = dyn_cast<mlir::quant::QuantizedType>(type)) {
    const auto storage = dtype_of(quantized.getStorageType());
    if (!storage || !is_integer(*storage)) return storage;
    return integer_dtype(static_cast<int>(size_of(*storage)), quantized.isSigned());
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
  if (const auto tensor = dyn_cast<mlir::TensorType>(type)) {
    converted.dtype = dtype_of(tensor.getElementType());
    if (tensor.hasRank()) converted.shape = tensor.getShape().vec();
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

/// The name of the parsed file in locations. Any other file that they name is the exporter's source.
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

  /// Skips discardable attributes, which have a dialect in their names and do not change the meaning.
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

/// Returns whether the file is bytecode of a version that stores properties without their names. Byte 4,
/// after the magic number, holds `2 * version + 1`.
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
  for (DialectLoader* load : dialect_loaders) load(context, has_nameless_properties(file));

  std::string message;
  context.getDiagEngine().registerHandler([&](mlir::Diagnostic& diagnostic) {
    if (!message.empty() || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    const auto place = place_of(diagnostic.getLocation());
    message = (place ? *place + ": " : "") + diagnostic.str();
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(file, this_file), {});
  mlir::Block top;
  if (failed(mlir::parseSourceFile(sources, &top, mlir::ParserConfig(&context, /*verifyAfterParse=*/false))))
    throw Error(message);
  Region tree = Converter().region(top, 0);
  use(tree);
}

}  // namespace ingot::mlir_reader
