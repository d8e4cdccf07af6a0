#include "frontend/tflite/model.hpp"

#include <map>

#include "ir/ops/generators.hpp"
#include "support/context.hpp"
#include "support/packed_bits.hpp"

namespace ingot::tflite {
namespace {

struct ElementType {
  DType dtype;
  TensorInfo::Kind kind = TensorInfo::Kind::number;
};

const std::map<schema::TensorType, ElementType> element_types{
    {schema::TensorType::BOOL, {DType::boolean}},
    {schema::TensorType::INT2, {DType::i2}},
    {schema::TensorType::INT4, {DType::i4}},
    {schema::TensorType::INT8, {DType::i8}},
    {schema::TensorType::INT16, {DType::i16}},
    {schema::TensorType::INT32, {DType::i32}},
    {schema::TensorType::INT64, {DType::i64}},
    {schema::TensorType::UINT4, {DType::u4}},
    {schema::TensorType::UINT8, {DType::u8}},
    {schema::TensorType::UINT16, {DType::u16}},
    {schema::TensorType::UINT32, {DType::u32}},
    {schema::TensorType::UINT64, {DType::u64}},
    {schema::TensorType::BFLOAT16, {DType::bf16}},
    {schema::TensorType::FLOAT16, {DType::f16}},
    {schema::TensorType::FLOAT32, {DType::f32}},
    {schema::TensorType::FLOAT64, {DType::f64}},
    {schema::TensorType::COMPLEX64, {DType::u64, TensorInfo::Kind::complex}},
    {schema::TensorType::RESOURCE, {DType::i64, TensorInfo::Kind::resource}},
};

std::int64_t checked(std::int64_t index, std::size_t count, std::string_view what) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    fail("it is damaged: it refers to {} {}, and has {}", what, index, count);
  return index;
}

Integers checked_tensors(const Integers& indices, const Subgraph& subgraph, bool are_optional = false) {
  return mapped(indices, [&](std::int64_t index) {
    return are_optional && index == no_tensor ? index : checked(index, subgraph.tensors.size(), "tensor");
  });
}

/// Returns an operation with only its code and its name. Old files have the code in a field of one byte.
Operation decode_operator_code(const schema::OperatorCode& table) {
  const BuiltinOperator code{std::max(table.deprecated_builtin_code(), table.builtin_code())};
  const std::string name = to_string(code);
  if (code != BuiltinOperator::CUSTOM) return {code, is_identifier(name) ? name : "builtin operator " + name};
  const std::string_view custom = table.custom_code().substr(0, 100);
  return {code, (custom.starts_with("Flex") ? "TensorFlow's " : "custom ") + spell_name(custom)};
}

/// A model of more than 2 GB has its buffers after its FlatBuffer, and each gives its offset in the file.
SharedBytes decode_buffer(const schema::Buffer& buffer, const SharedBytes& file) {
  const std::uint64_t start = buffer.offset();
  // The schema reserves the offsets 0 and 1 for a buffer whose data is inside the FlatBuffer.
  if (start <= 1) {
    const Tensor bytes = buffer.data();
    return {bytes.storage(), static_cast<std::size_t>(bytes.elements())};
  }
  const std::uint64_t length = buffer.size();
  if (start > file.size || length > file.size - start)
    fail("it is damaged or cut short: the buffer of {} bytes at byte {} leaves the file", length, start);
  return {file.share(file.data.get() + start), length};
}

void decode_quantization(const schema::QuantizationParameters& table, TensorInfo& tensor) {
  if (table.details_type() != 0) tensor.unsupported_because = "is quantized by blocks or in a custom way";
  tensor.scales = table.scale();
  tensor.zero_points = table.zero_point();
  // Old converters give a vector a quantized axis that it does not have.
  tensor.quantized_axis = tensor.shape.size() == 1 ? 0 : table.quantized_dimension();
  if (tensor.scales.elements() == 1 && tensor.scales.reals().front() == 0) tensor.scales = {};
}

Integers callees_of(const Operation& operation) {
  const auto branch = operation.options.as<schema::IfOptions>();
  const auto loop = operation.options.as<schema::WhileOptions>();
  switch (operation.code) {
    case BuiltinOperator::IF: return {branch.then_subgraph_index(), branch.else_subgraph_index()};
    case BuiltinOperator::WHILE: return {loop.cond_subgraph_index(), loop.body_subgraph_index()};
    case BuiltinOperator::CALL_ONCE:
      return {operation.options.as<schema::CallOnceOptions>().init_subgraph_index()};
    case BuiltinOperator::STABLEHLO_COMPOSITE:
      return {operation.options.as<schema::StableHLOCompositeOptions>().decomposition_subgraph_index()};
    default: return {};
  }
}

class Decoder {
 public:
  explicit Decoder(const SharedBytes& file)
      : root_{Table::root_of(file)},
        operators_(mapped(root_.operator_codes(), decode_operator_code)),
        buffers_(mapped(root_.buffers(), [&](const auto& each) { return decode_buffer(each, file); })),
        subgraphs_(root_.subgraphs()) {}

  Model model(std::string_view signature) const {
    if (root_.version() != 3) fail("version {} of the schema is not supported", root_.version());
    Model model{mapped(subgraphs_, [&](const auto& each) { return subgraph(each); })};
    apply_signature(model, signature);
    return model;
  }

 private:
  TensorInfo tensor(const schema::Tensor& table) const {
    TensorInfo tensor{.name = table.name(),
                      .shape = table.shape(),
                      .signature = table.shape_signature(),
                      .has_rank = table.has_rank(),
                      .is_variable = table.is_variable(),
                      .sparsity = table.sparsity()};
    if (tensor.signature.empty()) tensor.signature = tensor.shape;
    if (table.buffer() != 0) tensor.data = buffers_[checked(table.buffer(), buffers_.size(), "buffer")];
    decode_quantization(table.quantization(), tensor);

    const schema::TensorType type{table.type()};
    if (const auto found = element_types.find(type); found != element_types.end()) {
      tensor.dtype = found->second.dtype;
      tensor.kind = found->second.kind;
    } else {
      tensor.unsupported_because = fmt::format("has the data type {}", type);
    }
    if (table.external_buffer() != 0) tensor.unsupported_because = "is stored in another file";
    if (std::max(tensor.shape.size(), tensor.signature.size()) > highest_rank)
      tensor.unsupported_because = fmt::format("has more than {} axes", highest_rank);
    return tensor;
  }

  Operation operation(const schema::Operator& table, const Subgraph& subgraph) const {
    Operation operation = operators_[checked(table.opcode_index(), operators_.size(), "operator code")];
    operation.inputs = checked_tensors(table.inputs(), subgraph, /*are_optional=*/true);
    operation.outputs = checked_tensors(table.outputs(), subgraph);
    operation.intermediates = checked_tensors(table.intermediates(), subgraph);
    operation.options = table.builtin_options() ? table.builtin_options() : table.builtin_options2();
    operation.callees = callees_of(operation);
    for (const std::int64_t callee : operation.callees) checked(callee, subgraphs_.size(), "subgraph");
    return operation;
  }

  Subgraph subgraph(const schema::SubGraph& table) const {
    Subgraph subgraph{mapped(table.tensors(), [&](const auto& each) { return tensor(each); })};
    subgraph.inputs = checked_tensors(table.inputs(), subgraph);
    subgraph.outputs = checked_tensors(table.outputs(), subgraph);
    subgraph.operations =
        mapped(table.operators(), [&](const auto& each) { return operation(each, subgraph); });
    return subgraph;
  }

  /// Returns the signature's name for each of `tensors`, or the tensor's own where the signature has none.
  static std::vector<std::string_view> signature_names(const std::vector<schema::TensorMap>& entries,
                                                       const Subgraph& subgraph, const Integers& tensors) {
    std::multimap<std::int64_t, std::string_view> names;
    for (const schema::TensorMap& entry : entries) names.emplace(entry.tensor_index(), entry.name());
    return mapped(tensors, [&](std::int64_t index) {
      const auto found = names.extract(index);
      return found ? found.mapped() : subgraph.tensors[index].name;
    });
  }

  void apply_signature(Model& model, std::string_view name) const {
    const std::vector<schema::SignatureDef> all = root_.signature_defs();
    const auto keys = mapped(all, [](const auto& signature) { return signature.signature_key(); });
    const std::size_t found = std::ranges::find(keys, name.empty() ? "serving_default" : name) - keys.begin();
    if (found == all.size() && (!name.empty() || all.size() > 1)) {
      const std::string choices = keys.empty() ? "none" : join(mapped(keys, quote));
      if (!name.empty()) fail("it has no signature {}; it has {}", quote(name), choices);
      fail("it has the signatures {}; choose one with --entry, or with `entry` of ingot.read", choices);
    }
    const schema::SignatureDef chosen =
        all.empty() ? schema::SignatureDef() : all[found < all.size() ? found : 0];
    model.entry = checked(chosen.subgraph_index(), subgraphs_.size(), "subgraph");
    const Subgraph& entry = model.subgraphs[model.entry];
    model.input_names = signature_names(chosen.inputs(), entry, entry.inputs);
    model.output_names = signature_names(chosen.outputs(), entry, entry.outputs);
  }

  schema::Model root_;
  /// The file's table of operator codes, which its operations index.
  std::vector<Operation> operators_;
  std::vector<SharedBytes> buffers_;
  std::vector<schema::SubGraph> subgraphs_;
};

}  // namespace

float TensorInfo::scale() const {
  if (scales.elements() != 1)
    fail("the tensor {} has {} scales, where it needs one", quote(name), scales.elements());
  return static_cast<float>(scales.reals().front());
}

std::int64_t TensorInfo::zero_point() const {
  if (zero_points.elements() > 1)
    fail("the tensor {} has {} zero points, where it needs one", quote(name), zero_points.elements());
  const std::int64_t zero = zero_points.elements() > 0 ? zero_points.integers().front() : 0;
  if (!ops::fits(zero, dtype)) fail("the tensor {} of {} has the zero point {}", quote(name), dtype, zero);
  return zero;
}

Tensor TensorInfo::value() const {
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; }))
    fail("the constant {} has the shape {}", quote(name), to_string(shape));
  if (sparsity)
    return in_context([&] { return "the sparse constant " + quote(name); }, [&] { return densify(*this); });
  const TensorType type{dtype, to_shape(shape)};
  const int bits = traits(dtype).bits;
  const std::size_t needed = (bits < 8 ? ceil_divide(type.elements() * bits, 8) : type.bytes()).value();
  // Converters may pad a buffer.
  if (data.size < needed)
    fail("the constant {} has {} bytes of data, but {} takes {}", quote(name), data.size, type, needed);
  if (bits < 8) return unpack_bits(data.data.get(), dtype, shape);
  const Tensor view(dtype, shape, data.data);
  // Kernels assume that a boolean's byte is 0 or 1.
  return dtype == DType::boolean ? Tensor::of_integers(dtype, shape, view.integers()) : view;
}

std::string_view Subgraph::label(const Operation& operation) const {
  return operation.outputs.empty() ? operation.name : tensors[operation.outputs.front()].name;
}

Model decode_model(const SharedBytes& file, std::string_view signature) {
  if (file.size < 8 || file.text().substr(4, 4) != "TFL3")
    fail("it is not a TFLite model, whose bytes 4 to 7 are \"TFL3\"");
  return Decoder(file).model(signature);
}

}  // namespace ingot::tflite
