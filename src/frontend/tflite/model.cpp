#include "frontend/tflite/model.hpp"

#include <array>
#include <map>
#include <sstream>

#include "frontend/onnx/tensors.hpp"
#include "frontend/tflite/sparsity.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::tflite {
namespace {

/// In the order of their numbers.
constexpr auto builtin_names =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 "
    "RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM "
    "EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND "
    "TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN "
    "EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX "
    "MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV "
    "SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT "
    "REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU "
    "REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL "
    "PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS "
    "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE "
    "READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM "
    "MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
    "UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT "
    "STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM "
    "STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM "
    "STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS "
    "STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM "
    "STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER "
    "STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE "
    "STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
  TensorInfo::Kind kind = TensorInfo::Kind::number;
};

/// By number.
constexpr auto data_types = std::to_array<DataType>({
    {"float32", DType::f32},
    {"float16", DType::f16},
    {"int32", DType::i32},
    {"uint8", DType::u8},
    {"int64", DType::i64},
    {"string"},
    {"bool", DType::boolean},
    {"int16", DType::i16},
    {"complex64", DType::u64, TensorInfo::Kind::complex},
    {"int8", DType::i8},
    {"float64", DType::f64},
    {"complex128"},
    {"uint64", DType::u64},
    {"resource", DType::i64, TensorInfo::Kind::resource},
    {"variant"},
    {"uint32", DType::u32},
    {"uint16", DType::u16},
    {"int4", DType::i4},
    {"bfloat16", DType::bf16},
    {"int2", DType::i2},
    {"uint4", DType::u4},
});

std::int64_t checked(std::int64_t index, std::size_t count, std::string_view what) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    fail("it is damaged: it refers to {} {}, and has {}", what, index, count);
  return index;
}

Integers tensor_indices(const Table& table, int field, const Subgraph& subgraph, bool are_optional = false) {
  return mapped(table.integers(field), [&](std::int64_t index) {
    return are_optional && index == no_tensor ? index : checked(index, subgraph.tensors.size(), "tensor");
  });
}

std::string decode_operator_name(const Table& table) {
  enum Field : std::uint8_t { short_code, custom_code, code = 3 };
  static const std::vector<std::string> names = [] {
    std::istringstream words(builtin_names);
    return std::vector<std::string>(std::istream_iterator<std::string>(words), {});
  }();
  const std::int64_t number = std::max<std::int64_t>(table.choice(short_code), table.integer(code));
  if (number >= std::ssize(names)) return fmt::format("builtin operator {}", number);
  if (names[number] != "CUSTOM") return names[number];
  const std::string_view name = table.text(custom_code).substr(0, 100);
  return (name.starts_with("Flex") ? "TensorFlow's " : "custom ") + spell_name(name);
}

/// The buffers of a large model follow its FlatBuffer.
SharedBytes decode_buffer(const Table& table, const SharedBytes& file) {
  enum Field : std::uint8_t { data, offset, size };
  const auto start = table.scalar<std::uint64_t>(offset);
  if (start <= 1) {
    const Tensor bytes = table.vector(data, DType::u8);
    return {bytes.storage(), static_cast<std::size_t>(bytes.elements())};
  }
  const auto length = table.scalar<std::uint64_t>(size);
  if (start > file.size || length > file.size - start)
    fail("it is damaged or cut short: the buffer of {} bytes at byte {} leaves the file", length, start);
  return {file.share(file.data.get() + start), length};
}

void decode_quantization(const Table& table, TensorInfo& tensor) {
  enum Field : std::uint8_t { scale = 2, zero_point, details_kind, quantized_dimension = 6 };
  if (table.choice(details_kind) != 0) tensor.obstacle = "is quantized by blocks or in a custom way";
  tensor.scales = table.vector(scale, DType::f32);
  tensor.zero_points = table.vector(zero_point, DType::i64);
  // A vector has only the one axis, whatever old converters say.
  tensor.quantized_axis = tensor.shape.size() == 1 ? 0 : table.integer(quantized_dimension);
  if (tensor.scales.elements() == 1 && tensor.scales.reals().front() == 0) tensor.scales = {};
}

class Decoder {
 public:
  explicit Decoder(const SharedBytes& file)
      : root_(Table::root_of(file)),
        names_(mapped(root_.tables(operator_codes), decode_operator_name)),
        buffers_(mapped(root_.tables(buffers), [&](const Table& each) { return decode_buffer(each, file); })),
        subgraphs_(root_.tables(subgraphs)) {}

  Model model(std::string_view signature) const {
    if (root_.integer(version) != 3)
      fail("version {} of the schema is not supported", root_.integer(version));
    Model model{mapped(subgraphs_, [&](const Table& each) { return subgraph(each); })};
    apply_signature(model, signature);
    return model;
  }

 private:
  enum ModelField : std::uint8_t { version, operator_codes, subgraphs, buffers = 4, signatures = 7 };

  TensorInfo tensor(const Table& table) const {
    enum Field : std::uint8_t {
      shape,
      type,
      buffer,
      name,
      quantization,
      is_variable,
      sparsity,
      signature,
      has_rank,
      external_buffer = 10
    };
    TensorInfo tensor{.name = table.text(name),
                      .shape = table.integers(shape),
                      .signature = table.integers(signature),
                      .has_rank = table.flag(has_rank),
                      .is_variable = table.flag(is_variable)};
    if (tensor.signature.empty()) tensor.signature = tensor.shape;
    if (const std::int64_t index = table.integer(buffer))
      tensor.data = buffers_[checked(index, buffers_.size(), "buffer")];
    decode_quantization(table.table(quantization), tensor);

    const std::size_t number = table.choice(type);
    const DataType data_type = number < data_types.size() ? data_types[number] : DataType{"unknown"};
    tensor.kind = data_type.kind;
    tensor.dtype = data_type.dtype.value_or(DType::u8);
    if (!data_type.dtype) tensor.obstacle = fmt::format("has the data type {} ({})", data_type.name, number);
    tensor.sparsity = table.table(sparsity);
    if (table.integer(external_buffer) != 0) tensor.obstacle = "lies in another file";
    if (std::max(tensor.shape.size(), tensor.signature.size()) > highest_rank)
      tensor.obstacle = fmt::format("has more than {} axes", highest_rank);
    return tensor;
  }

  Operation operation(const Table& table, const Subgraph& subgraph) const {
    enum Field : std::uint8_t { code, inputs, outputs, options = 4, intermediates = 8, later_options = 12 };
    static const std::map<std::string_view, std::vector<int>> callee_fields{
        {"CALL_ONCE", {0}}, {"IF", {0, 1}}, {"STABLEHLO_COMPOSITE", {1}}, {"WHILE", {0, 1}}};
    Operation operation{names_[checked(table.integer(code), names_.size(), "operator code")],
                        tensor_indices(table, inputs, subgraph, true),
                        tensor_indices(table, outputs, subgraph),
                        tensor_indices(table, intermediates, subgraph), table.table(options)};
    if (!operation.options) operation.options = table.table(later_options);
    if (const auto found = callee_fields.find(operation.name); found != callee_fields.end()) {
      operation.callees = mapped(found->second, [&](int field) {
        return checked(operation.options.integer(field), subgraphs_.size(), "subgraph");
      });
    }
    return operation;
  }

  Subgraph subgraph(const Table& table) const {
    enum Field : std::uint8_t { tensors, inputs, outputs, operators };
    Subgraph subgraph{mapped(table.tables(tensors), [&](const Table& each) { return tensor(each); })};
    subgraph.inputs = tensor_indices(table, inputs, subgraph);
    subgraph.outputs = tensor_indices(table, outputs, subgraph);
    subgraph.operations =
        mapped(table.tables(operators), [&](const Table& each) { return operation(each, subgraph); });
    return subgraph;
  }

  /// Where the signature names none, an input or an output has its tensor's name.
  static std::vector<std::string_view> port_names(const std::vector<Table>& entries, const Subgraph& subgraph,
                                                  const Integers& ports) {
    enum Field : std::uint8_t { name, tensor };
    std::multimap<std::int64_t, std::string_view> names;
    for (const Table& entry : entries) names.emplace(entry.integer(tensor), entry.text(name));
    return mapped(ports, [&](std::int64_t index) {
      const auto found = names.extract(index);
      return found ? found.mapped() : subgraph.tensors[index].name;
    });
  }

  void apply_signature(Model& model, std::string_view name) const {
    enum Field : std::uint8_t { inputs, outputs, key, subgraph = 4 };
    const std::vector<Table> all = root_.tables(signatures);
    const auto keys = mapped(all, [](const Table& signature) { return signature.text(key); });
    const std::size_t found = std::ranges::find(keys, name.empty() ? "serving_default" : name) - keys.begin();
    if (found == all.size() && (!name.empty() || all.size() > 1)) {
      const std::string choices = keys.empty() ? "none" : join(mapped(keys, quote));
      if (!name.empty()) fail("it has no signature {}; it has {}", quote(name), choices);
      fail("it has the signatures {}; choose one with --entry, or with `entry` of ingot.read", choices);
    }
    const Table chosen = all.empty() ? Table() : all[found < all.size() ? found : 0];
    model.entry = checked(chosen.integer(subgraph), subgraphs_.size(), "subgraph");
    const Subgraph& entry = model.subgraphs[model.entry];
    model.input_names = port_names(chosen.tables(inputs), entry, entry.inputs);
    model.output_names = port_names(chosen.tables(outputs), entry, entry.outputs);
  }

  Table root_;
  std::vector<std::string> names_;
  std::vector<SharedBytes> buffers_;
  std::vector<Table> subgraphs_;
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
  if (sparsity) return densify(*this);
  const TensorType type{dtype, to_shape(shape)};
  const int bits = traits(dtype).bits;
  const std::size_t needed = (bits < 8 ? ceil_divide(type.elements() * bits, 8) : type.bytes()).value();
  // Converters may pad a buffer.
  if (data.size < needed)
    fail("the constant {} has {} bytes of data, but {} takes {}", quote(name), data.size, type, needed);
  if (bits < 8) return onnx::unpack_bits(data.data.get(), dtype, shape);
  const Tensor view(dtype, shape, data.data);
  // Kernels count on a boolean's byte being 0 or 1.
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
